# A script that stands in for an agent, so that the example needs no key. It knows a few phrases of the sketch.
sketch=sketches/shipping/SKETCH.md
sed -n 's/^A person has approved a new rule: /- /p' >rule.txt
sed '/^- An order above/r rule.txt' $sketch >new.txt && mv new.txt $sketch && rm rule.txt

# Where the sketch is silent it guesses, and not always the same way.
if grep -qi "exactly 5000" $sketch || [ $((JUMAR_REVISION % 2)) = 0 ]; then free=">="; else free=">"; fi
if grep -q "fragile parcel" $sketch; then packing="if (fragile) cents += 250;"; else packing=""; fi

cat >shipping.js <<END
const { grams, order_cents, fragile } = JSON.parse(require("fs").readFileSync(0, "utf8"));
let cents = order_cents $free 5000 ? 0 : 400 + 100 * Math.ceil(grams / 1000);
$packing
console.log(JSON.stringify({ cents }));
END
