# Part of shim.sh: runs `cargo test` to its end, with one line for each test.

# cargo trusts modification times, so a kept build could be taken for another tree's source.
if [ -n "$JUMAR_TREE" ] && mkdir "${JUMAR_JUNIT%/*}/touched" 2>/dev/null; then
    find "$JUMAR_TREE/" -type d \( -name .git -o -name node_modules -o -name .venv \
        -o -name target -exec test -e {}/CACHEDIR.TAG \; \) -prune \
        -o -type f -name '*.rs' -exec touch -c {} + 2>/dev/null
fi

[ -n "$JUMAR_RESULTS" ] || return 0
jumar_command=
for jumar_word; do
    case $jumar_word in
    --no-run | --list | -h | --help | --message-format*) return 0 ;;
    +* | -*) ;;
    *) jumar_command=${jumar_command:-$jumar_word} ;;
    esac
done
[ "$jumar_command" = test ] || [ "$jumar_command" = t ] || return 0

jumar_skip=
for jumar_word; do
    shift
    case $jumar_skip$jumar_word in
    --color | --format) jumar_skip=value: ;;
    value:*) jumar_skip= ;;
    -q | --quiet | -v | -vv | --verbose | --no-fail-fast | --nocapture | --no-capture | --color=* | --format=*) ;;
    "$jumar_command")
        set -- "$@" test --no-fail-fast --color=never --message-format=json-render-diagnostics
        jumar_command=' found '
        ;;
    *) set -- "$@" "$jumar_word" ;;
    esac
done

claim
pwd -P >"$jumar_folder/directory"
unset RUST_TEST_NOCAPTURE
{
    CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false cargo "$@" 2>&1
    echo $? >"$jumar_folder/status"
} | tee "$jumar_folder/cargo" | grep -a -v --line-buffered '^{"reason":'
exit "$(cat "$jumar_folder/status" || echo 1)"
