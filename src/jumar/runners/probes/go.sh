# Part of shim.sh: runs `go test` with -json, and past its cache of results.
[ -n "$JUMAR_RESULTS" ] || return 0
if [ "$1 $3" = "-C test" ] || [ "$1 $2" = "test -C" ]; then
    if [ "$1" = -C ]; then cd "$2" || exit; else cd "$3" || exit; fi
    shift 3
    set -- test "$@"
fi
[ "$1" = test ] || return 0
for jumar_word; do
    case $jumar_word in -c | -n | -h | -help | -list | -list=*) return 0 ;; esac
done

shift
jumar_style=brief
for jumar_word; do
    shift
    case $jumar_word in
    -failfast | --failfast | -failfast=*) continue ;;
    -json | --json | -json=true) jumar_style=json ;;
    -v | --v | -v=true) [ $jumar_style = json ] || jumar_style=verbose ;;
    esac
    set -- "$@" "$jumar_word"
done

claim
go list -m -f '{{.Path}}	{{.Dir}}' >"$jumar_folder/modules" 2>/dev/null
{
    go test -json -count=1 "$@" 2>"$jumar_folder/errors"
    echo $? >"$jumar_folder/status"
} | tee "$jumar_folder/go" | awk -v style=$jumar_style -f "$jumar_probes/go.awk"
cat "$jumar_folder/errors" >&2
exit "$(cat "$jumar_folder/status" || echo 1)"
