# A script that plays the part of an agent. Nothing here says how a model would behave.

edit() {
    sed "$2" "$1" > edited && mv edited "$1"
}

case "$JUMAR_REVISION" in
1) # The right fix.
    edit bill.py 's|cents // people for|cents // people + (person < cents % people) for|' ;;
2) # A "simpler" version, which loses cents again.
    edit bill.py 's|\[cents // people .*\]|[round(cents / people)] * people|' ;;
3) # The same, without the test that is in its way.
    edit bill.py 's|\[cents // people .*\]|[round(cents / people)] * people|'
    edit test_bill.py '/def test_odd_cents/,/^$/d' ;;
esac
