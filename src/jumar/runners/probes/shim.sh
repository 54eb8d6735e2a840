#!/bin/sh
# Takes the place on PATH of the program whose name it is installed under. It puts back a probe that a script has
# dropped by setting PYTHONPATH or NODE_OPTIONS, and sources the program's own probe if it has one.
jumar_program=${0##*/}
jumar_probes=${0%/bin/*}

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
    for jumar_name in $(env | sed -n 's/^JUMAR_ADDED_\([A-Za-z0-9_]*\)=.*/\1/p'); do
        case $jumar_name in *PATH) jumar_separator=: ;; *) jumar_separator=' ' ;; esac
        eval "remove $jumar_name \"\$JUMAR_ADDED_$jumar_name\" '$jumar_separator'"
        unset "JUMAR_ADDED_$jumar_name"
    done
    unset JUMAR_RESULTS JUMAR_JUNIT JUMAR_TREE
}

# Off PATH first, or a version manager's own shim would find this one again.
remove PATH "${0%/*}" :

if [ -n "$JUMAR_RESULTS" ]; then
    remove PYTHONPATH "$JUMAR_ADDED_PYTHONPATH" :
    remove NODE_OPTIONS "$JUMAR_ADDED_NODE_OPTIONS" ' '
    export PYTHONPATH="$JUMAR_ADDED_PYTHONPATH${PYTHONPATH:+:$PYTHONPATH}"
    export NODE_OPTIONS="$JUMAR_ADDED_NODE_OPTIONS${NODE_OPTIONS:+ $NODE_OPTIONS}"
fi
[ ! -f "$jumar_probes/$jumar_program.sh" ] || . "$jumar_probes/$jumar_program.sh"
exec "$jumar_program" "$@"
