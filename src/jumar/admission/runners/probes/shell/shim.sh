#!/bin/sh
# Stands in on PATH for the program whose name it is linked under. It puts back a probe that a script has
# dropped by setting PYTHONPATH or NODE_OPTIONS, and listens to `go test` and `cargo test`.
jumar_program=${0##*/}
jumar_channel=${0%/bin/*}

# remove VARIABLE TEXT SEPARATOR
remove() {
    eval "jumar_value=\${$1-}"
    [ -n "$2" ] || return 0
    while case $3$jumar_value$3 in *"$3$2$3"*) ;; *) false ;; esac; do
        jumar_value=$3$jumar_value$3
        jumar_value=${jumar_value%%"$3$2$3"*}$3${jumar_value#*"$3$2$3"}
        jumar_value=${jumar_value#"$3"}
        jumar_value=${jumar_value%"$3"}
    done
    if [ -n "$jumar_value" ]; then export "$1=$jumar_value"; else unset "$1"; fi
}

# Takes the next folder for this runner's results, and makes the environment the user's own again.
claim() {
    jumar_number=1
    while ! mkdir "$JUMAR_RESULTS/$jumar_number" 2>/dev/null && [ -e "$JUMAR_RESULTS/$jumar_number" ]; do
        jumar_number=$((jumar_number + 1))
    done
    jumar_folder=$JUMAR_RESULTS/$jumar_number
    remove PYTHONPATH "$JUMAR_ADDED_PYTHONPATH" :
    remove NODE_OPTIONS "$JUMAR_ADDED_NODE_OPTIONS" ' '
    remove PYTEST_ADDOPTS "$JUMAR_ADDED_PYTEST_ADDOPTS" ' '
    unset JUMAR_RESULTS JUMAR_JUNIT JUMAR_TREE JUMAR_ADDED_PATH JUMAR_ADDED_PYTHONPATH \
        JUMAR_ADDED_NODE_OPTIONS JUMAR_ADDED_PYTEST_ADDOPTS
}

# Off PATH first, or a version manager's own shim would find this one again.
remove PATH "${0%/*}" :

if [ -n "$JUMAR_RESULTS" ]; then
    remove PYTHONPATH "$JUMAR_ADDED_PYTHONPATH" :
    remove NODE_OPTIONS "$JUMAR_ADDED_NODE_OPTIONS" ' '
    export PYTHONPATH="$JUMAR_ADDED_PYTHONPATH${PYTHONPATH:+:$PYTHONPATH}"
    export NODE_OPTIONS="$JUMAR_ADDED_NODE_OPTIONS${NODE_OPTIONS:+ $NODE_OPTIONS}"
fi
case $jumar_program in
go | cargo) . "$jumar_channel/shell/$jumar_program.sh" ;;
esac
exec "$jumar_program" "$@"
