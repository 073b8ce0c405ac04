#!/bin/sh
# Runs a command line as Ray's launcher does. besom puts the values in capitals before this.
: "${RUNTIME:?}" "${CONTAINER?}"

# The shell is interactive because ~/.bashrc, where conda puts itself, often returns at once in any
# other. What it then says about having no terminal is dropped.
# shellcheck disable=SC2016
login='exec 2>&3 3>&-
line=$1; shift
[ ! -f ~/.bashrc ] || . ~/.bashrc
export OMP_NUM_THREADS=1 PYTHONWARNINGS=ignore RAY_AUTH_MODE=token
(eval "$line")'
# shellcheck disable=SC2016
quietly='exec bash --login +m -i -c "$@" 3>&2 2>/dev/null'

# A user who has only just been put in the group docker is not in it until the next login.
find_runtime() {
    as_root=
    if ! "$RUNTIME" version >/dev/null 2>&1 && sudo -n "$RUNTIME" version >/dev/null 2>&1; then
        as_root=yes
    fi
}

runtime() {
    ${as_root:+sudo -n} "$RUNTIME" "$@"
}

# Each of these replaces the shell. Its arguments are a line, and then any NAME=VALUE.
exec_on_host() {
    line=$1
    shift
    exec env "$@" sh -c "$quietly" sh "$login" bash "$line"
}

exec_on_node() {
    [ -n "$CONTAINER" ] || exec_on_host "$@"
    line=$1
    shift
    find_runtime
    exec ${as_root:+sudo -n} "$RUNTIME" exec --interactive "$CONTAINER" \
        env "$@" sh -c "$quietly" sh "$login" bash "$line"
}
