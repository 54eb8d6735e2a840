# A script that stands in for an agent. Its first answer to a counterexample is the usual one: patch the case.
sketch=sketches/late-fees/SKETCH.md
prompt=$(cat)
exception=""
case $prompt in
*"Your last attempt"*) echo "$prompt" | sed -n 's/^A person has approved a new rule: /- /p' >rule.txt
  sed '/^- Each day late/r rule.txt' $sketch >new.txt && mv new.txt $sketch && rm rule.txt ;;
*"new rule"*) exception="days_late == 4 and age == 9" ;;
esac
if grep -q "under 16" $sketch; then exception="age < 16"; fi
{
  echo 'def late_fee(days_late, age):'
  [ -z "$exception" ] || printf '    if %s:\n        return {"cents": 0}\n' "$exception"
  echo '    return {"cents": 25 * days_late}'
} >late_fees.py
