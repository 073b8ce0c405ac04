#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of the machine in QEMU that is the node n1. The kernel sets $shared and $modules.
set -e
export PATH=/usr/bin:/bin
if [ ! -e /moved ]; then # runc cannot pivot out of the initial file system
    /bin/busybox --install -s /bin
    mkdir /new && mount -t tmpfs root /new
    for each in /*; do [ "$each" = /new ] || cp -a "$each" /new; done
    touch /new/moved
    exec switch_root /new /init
fi

mkdir -p /proc /sys /dev /run /tmp /var/lib /var/log "${shared:?}"
mount --make-rshared /
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs lib /var/lib
for module in ${modules:?}; do insmod "/modules/$module.ko"; done
mount -t 9p -o trans=virtio,version=9p2000.L shared "$shared"
hostname localhost
ip link set lo up
ip link set eth0 up
ip addr add 10.0.2.15/24 dev eth0

httpd -p 127.0.0.1:5000 -h /var/log # a registry that has no image
# Every container sees the tests' folders, as with the stand-in kubelet.
bind="{\"destination\": \"$shared\", \"source\": \"$shared\", \"options\": [\"rbind\"]},"
containerd --log-level warn &
until ctr -n k8s.io images import /image.tar; do sleep 1; done
ctr oci spec | sed "s|\"mounts\": \[|&$bind|" >/etc/base.json
kill $! && wait
containerd --log-level warn --config /etc/containerd.toml &
until ctr version; do sleep 1; done
kubelet --config /etc/kubelet.json --kubeconfig /etc/kubeconfig.json --hostname-override n1 \
    --node-ip 10.0.2.15 --housekeeping-interval 10m
