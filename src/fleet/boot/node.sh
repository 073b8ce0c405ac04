#!/bin/sh
# The steps that make a machine a node. Before this come the values in capitals and login.sh, and
# after it the calls, in order.
: "${HEAD_IP?}" "${RESOURCES?}" "${LABELS?}" "${SETUP_ID:?}" "${RUNTIME:?}" "${CONTAINER?}"
: "${IMAGE?}" "${OPTIONS?}" "${PULLS?}" "${DETECTS_GPUS?}" "${SIZES_SHM?}" "${RAY_TOKEN:?}"

state=$HOME/.besom-boot

give_up() {
    printf 'besom: %s\n' "$1" >&2
    exit 1
}

begin() {
    exec </dev/null
    sum=$(cksum <"$1") || give_up "cannot read the archive of file_mounts"
    stamp="$SETUP_ID-${sum%% *}"
    rm -rf "$state/new"
    { mkdir -p "$state/new" && chmod 700 "$state" && tar -xzpmof "$1" -C "$state/new"; } ||
        give_up "cannot unpack file_mounts in $state"
    : >"$state/targets"
    cd || exit
}

# The third try is for its message.
with_any_right() {
    "$@" 2>/dev/null || sudo -n "$@" 2>/dev/null || "$@"
}

# Arguments: a home folder, and a path that may start with ~.
expand() {
    case $2 in
    /*) printf %s "$2" ;;
    *) printf %s "$1${2#?}" ;;
    esac
}

# Arguments: the mount's number, and its path on the node.
put_files() {
    from=$state/new/$1
    to=$(expand "$HOME" "$2")
    [ -z "$CONTAINER" ] || to=$state/mounts/$2
    folder=$to
    if [ -d "$from.file" ]; then
        from=$from.file
        folder=$(dirname "$to")
    fi
    [ -d "$folder" ] || with_any_right install -d -o "$(id -u)" -g "$(id -g)" "$folder" ||
        give_up "file_mounts: cannot make the folder $folder"
    # One by one, since a copy of the whole would change the mode of a folder that is there.
    for item in "$from"/* "$from"/.[!.]* "$from"/..?*; do
        [ -e "$item" ] || [ -L "$item" ] || continue
        with_any_right cp -af "$item" "$to" || give_up "file_mounts: cannot write to $to"
    done
    printf '%s\n' "$2" >>"$state/targets"
}

# Arguments: what kind of command it is, its line, and then any NAME=VALUE.
run() {
    kind=$1 line=$2
    shift 2
    printf 'besom: %s: %s\n' "$kind" "$line"
    case $kind:$line in
    initialization:* | *:"$RUNTIME "*) (exec_on_host "$line" "RAY_HEAD_IP=$HEAD_IP" "$@") ;;
    *) (exec_on_node "$line" "RAY_HEAD_IP=$HEAD_IP" "$@") ;;
    esac || give_up "this $kind command ended with status $?: $line"
}

has_option() {
    case " $OPTIONS" in *[[:space:]]"$1"*) true ;; *) false ;; esac
}

make_container() {
    if [ -n "$PULLS" ] || ! runtime image inspect "$IMAGE" >/dev/null 2>&1; then
        runtime pull "$IMAGE" || give_up "cannot pull the image $IMAGE"
    fi
    set -- --name "$CONTAINER" --label "besom.stamp=$stamp" --net=host --stop-timeout=1 \
        --env LC_ALL=C.UTF-8 --env LANG=C.UTF-8
    # shellcheck disable=SC2016
    home=$(runtime run --rm --net=host --entrypoint sh "$IMAGE" -c 'echo "$HOME"') || return
    while IFS= read -r target; do
        set -- "$@" --volume "$state/mounts/$target:$(expand "$home" "$target")"
    done <"$state/targets"
    if [ -n "$DETECTS_GPUS" ] && ! has_option --gpus && ! has_option --runtime &&
        nvidia-smi -L >/dev/null 2>&1; then
        case $RUNTIME in
        podman) set -- "$@" --device=nvidia.com/gpu=all ;;
        *) set -- "$@" --gpus=all ;;
        esac
    fi
    # Ray's object store takes 30% of the memory, and wants it in /dev/shm.
    if [ -n "$SIZES_SHM" ] && ! has_option --shm-size && ! has_option --ipc; then
        read -r _ kilobytes _ </proc/meminfo
        set -- "$@" "--shm-size=$((kilobytes / 3))k"
    fi
    eval "set -- \"\$@\" $OPTIONS"
    runtime rm --force "$CONTAINER" >/dev/null 2>&1
    rm -f "$state/set-up"
    runtime run --detach --interactive --tty "$@" "$IMAGE" bash
}

# One that was made from the same files and commands is kept, with what was installed in it.
start_container() {
    command -v "$RUNTIME" >/dev/null ||
        give_up "$RUNTIME is not installed; choose a machine image with it, or install it in initialization_commands"
    find_runtime
    if [ -n "$(runtime ps --all --quiet --filter "label=besom.stamp=$stamp")" ]; then
        runtime start "$CONTAINER"
    else
        make_container
    fi >/dev/null || give_up "cannot start a container of $IMAGE"
}

# Few setup commands can be run twice, so they are run again only after a change.
set_up() {
    rm -rf "$state/new"
    [ "$(cat "$state/set-up" 2>/dev/null)" != "$stamp" ] || return 0
    for command; do
        run setup "$command"
    done
    echo "$stamp" >"$state/set-up"
}

# It goes through a pipe, where no one else sees it. besom itself reads it outside any container.
put_token() {
    keep='umask 077 && mkdir -p ~/.ray && cat >~/.ray/auth_token'
    printf %s "$RAY_TOKEN" | sh -c "$keep" &&
        { [ -z "$CONTAINER" ] || printf %s "$RAY_TOKEN" | exec_on_node "$keep"; }
}

start_ray() {
    put_token || give_up "cannot write ~/.ray/auth_token"
    for command; do
        run start "$command" ${RESOURCES:+"RAY_OVERRIDE_RESOURCES=$RESOURCES"} \
            ${LABELS:+"RAY_OVERRIDE_LABELS=$LABELS"}
    done
    echo "besom: the start commands are done"
}
