#!/bin/sh
# Process 1 of a made-up machine; see machine.py. Its output is the console.
# Arguments: the disk, the network namespace of the bridge, a name for the cable to it, the host's
# name, its hardware address, its private address, the gateway's, and any public one.
set -eu
[ $$ = 1 ] || exit 2
disk=$1 network=$2 cable=$3 name=$4 hardware=$5 private=$6 gateway=$7 public=${8-}
root=$disk/root

hostname "$name"
ip link add eth0 address "$hardware" type veth peer name "$cable" netns "$network"
nsenter --net="$network" ip link set "$cable" master br0 up
ip -batch - <<END
link set lo up
address add $private/16 dev eth0
link set eth0 up
route add default via $gateway
route add unreachable 169.254.0.0/16
${public:+address add $public/32 dev lo}
END

mkdir -p "$root" "$disk/changes" "$disk/work"
mount -t overlay -o "lowerdir=/,upperdir=$disk/changes,workdir=$disk/work" disk "$root"
for folder in home root tmp usr/local/bin usr/local/sbin; do
    mkdir -p "$disk/own/$folder"
    mount --bind "$disk/own/$folder" "$root/$folder"
done
chmod 1777 "$root/tmp"
mount -t proc proc "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
[ ! -e /proc/sysrq-trigger ] || mount --bind /dev/null "$root/proc/sysrq-trigger"
mount -t sysfs -o ro sys "$root/sys"
mount -t tmpfs -o mode=755 run "$root/run"
mount -t tmpfs -o mode=755 dev "$root/dev"
cd "$root/dev"
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty .
mkdir -m 1777 pts shm
mount -t devpts -o newinstance,ptmxmode=666 pts pts
mkfifo console
ln -s pts/ptmx /proc/self/fd .
ln -s console ttyS0
ln -s fd/0 stdin
ln -s fd/1 stdout
ln -s fd/2 stderr

while read -r mode folder; do
    mkdir -p "$root$folder"
    mount --bind -o "$mode" "$folder" "$root$folder"
    while folder=${folder%/*} && [ "$folder" ]; do chmod o+x "$root$folder"; done
done <"$disk/files/etc/machine/shares"

cd "$root"
if [ ! -e etc/machine ]; then
    rm -f usr/sbin/poweroff usr/sbin/shutdown usr/sbin/halt usr/sbin/reboot usr/bin/systemctl \
        usr/bin/docker usr/bin/gcloud usr/bin/aws etc/ssh/ssh_host_*
    ssh-keygen -q -t ed25519 -N '' -f etc/ssh/ssh_host_ed25519_key
fi
cp -R --remove-destination "$disk/files/." .
mkdir run/sshd run/old
pivot_root . run/old
umount --lazy /run/old

# shellcheck disable=SC2016
exec setpriv --bounding-set=-sys_boot,-sys_time,-sys_module,-sys_rawio sh -c '
    trap "exit 0" TERM
    trap "exit 3" INT
    cat <>/dev/console &
    . /etc/profile
    while IFS=: read -r user _ id _ _ home _; do
        [ "$id" -lt 1000 ] || [ "$id" -gt 2000 ] || chown -R "$user:" "$home"
    done </etc/passwd
    /usr/sbin/sshd -D -E /var/log/sshd.log &
    echo "$(hostname) has booted"
    for script in /var/lib/cloud/scripts/per-boot/* /etc/rc.local /etc/machine/start-up; do
        [ ! -x "$script" ] || "$script" >/dev/console 2>&1 &
    done
    wait'
