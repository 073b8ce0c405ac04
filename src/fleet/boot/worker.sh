#!/bin/sh
# A worker's first script, run as root. besom puts the values in capitals before this.
: "${SCALER:?}" "${TOKEN:?}" "${NODE_TYPE:?}" "${SSH_USER:?}" "${ORPHAN_S:?}" "${SELF_REMOVAL:?}"

PATH=$PATH:/usr/sbin:/sbin
state=/var/lib/besom
log=/var/log/besom-boot.log
this_boot=/run/besom-worker

# Arguments: a path, and curl's options. The token goes through a pipe, where no one else sees it.
call() {
    path=$1
    shift
    curl -q --silent --show-error --fail --noproxy '*' --connect-timeout 5 --config /dev/fd/3 \
        "$@" "$SCALER$path" 3<<END
header = "Authorization: Bearer $TOKEN"
END
}

# Unlike the date, this never jumps.
uptime_s() {
    IFS=. read -r seconds _ </proc/uptime
    echo "$seconds"
}

# It needs no file, so a full disk does not stop it.
keep_watch() {
    echo -1000 >/proc/self/oom_score_adj
    answered=$(uptime_s)
    while :; do
        news=/beat
        [ ! -e $this_boot/failed ] || news=/failed
        if tail -c 8000 $log | call $news --max-time 10 --header Expect: --data-binary @-; then
            answered=$(uptime_s)
        elif [ $(($(uptime_s) - answered)) -ge "$ORPHAN_S" ]; then
            echo "besom: the head has not answered for $ORPHAN_S s, so this machine goes" |
                tee -a $log >>/dev/console
            (eval "$SELF_REMOVAL")
        fi
        sleep 3
    done
}

# Some clouds run this script at the first boot only.
arrange_for_next_boot() {
    [ -d /run/systemd/system ] && [ -f "$0" ] && [ "$0" != $state/worker.sh ] || return 0
    install -m 700 "$0" $state/worker.sh || return
    cat >/etc/systemd/system/besom-worker.service <<END
[Unit]
Description=Joins the besom cluster, and removes this machine if the head is lost
Wants=network-online.target
After=network-online.target
[Service]
Type=oneshot
RemainAfterExit=yes
TasksMax=infinity
OOMPolicy=continue
ExecStart=/bin/sh $state/worker.sh
[Install]
WantedBy=multi-user.target
END
    systemctl enable besom-worker.service
}

# On GCE a user comes to be with an ssh key, and workers are given none.
ensure_user() {
    ! id "$SSH_USER" >/dev/null 2>&1 || return 0
    useradd --create-home --shell /bin/bash "$SSH_USER" || id "$SSH_USER" || return
    [ ! -d /etc/sudoers.d ] || echo "$SSH_USER ALL=(ALL) NOPASSWD:ALL" >/etc/sudoers.d/besom
}

# Tries for ever: the watch ends a machine whose head is gone, and the head one that takes too long.
fetch() {
    until (umask 077 && call "$1" --speed-time 60 --output "$2"); do
        sleep 2
    done
    chown "$SSH_USER" "$2"
}

boot() {
    mkdir -p $state || return
    arrange_for_next_boot
    command -v curl >/dev/null || { echo "besom: the machine's image has no curl"; return 1; }
    ensure_user && fetch /files $state/files.tar.gz && fetch "/boot/$NODE_TYPE" $state/boot.sh &&
        runuser -u "$SSH_USER" -- sh $state/boot.sh $state/files.tar.gz
}

# The cloud and systemd may both run this.
mkdir $this_boot 2>/dev/null || [ ! -d $this_boot ] || exit 0
# All goes on in the background, since the rest of the machine's start waits for this script.
(trap '' HUP; keep_watch) </dev/null >/dev/null 2>&1 &
umask 022
touch $log
chmod 600 $log
tail -n +1 -f $log </dev/null >>/dev/console 2>/dev/null &
{ boot </dev/null >>$log 2>&1 || touch $this_boot/failed; } >/dev/null 2>&1 &
