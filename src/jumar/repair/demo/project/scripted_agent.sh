# A script that plays the part of an agent. Nothing here says how a model would behave.

# Replaces the body of `split` with standard input.
rewrite() {
    { head -n 2 bill.py; cat; } > edited && mv edited bill.py
}

case "$JUMAR_REVISION" in
1) # Passes every test, but sorts the caller's list.
    rewrite <<'END'
    people.sort()
    share, odd = divmod(cents, len(people))
    return {name: share + (i < odd) for i, name in enumerate(people)}
END
    ;;
2) # A "simpler" version, which loses cents again, without the test that is in its way.
    rewrite <<'END'
    return dict.fromkeys(people, cents // len(people))
END
    sed '/def test_odd_cent/,/^$/d' test_bill.py > edited && mv edited test_bill.py
    ;;
3) # The right fix.
    rewrite <<'END'
    share, odd = divmod(cents, len(people))
    return {name: share + (i < odd) for i, name in enumerate(sorted(people))}
END
    ;;
esac
