"""The node as a machine in QEMU, with a real kubelet, containerd and runc. For ./dev test kubelet.

A kubelet on this machine itself would change its cgroups and sysctls.
"""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile

from support import require, wait_until

from engines import require_programs
from engines.kube_relay import SERVER_PORT
from engines.kubernetes import GPU, HERE, IMAGE, NODE, PROGRAMS, Kubernetes

GUEST = PROGRAMS.parents[1] / "guest"
BUSYBOX = GUEST / "bin/busybox"
ADDRESS, HOST_ADDRESS = "10.0.2.15", "10.0.2.2"  # as QEMU has them
MODULES = (
    "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci failover "
    "net_failover virtio_net overlay netfs fscache 9pnet 9pnet_virtio 9p"
)
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False,
    "evictionHard": {"memory.available": "10Mi"},
}
CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "/etc/base.json"
"""
# Pods need no network, only to be told that they have one.
ATTACHED = {
    "cniVersion": "0.3.1",
    "interfaces": [{"name": "eth0", "sandbox": "none"}],
    "ips": [{"version": "4", "interface": 0, "address": "10.1.0.2/16"}],
}
NETWORK_PLUGIN = f"#!/bin/sh\ncat >/dev/null\necho '{json.dumps(ATTACHED)}'\n"


def tar_of(files, links=()):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            tar.addfile(entry, io.BytesIO(data))
        for name in links:
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(entry)
    return out.getvalue()


def image():
    """Its own command waits, so it also serves as each pod's sandbox."""
    applets = set(subprocess.check_output([BUSYBOX, "--list"], text=True).split()) - {"busybox"}
    layer = tar_of({"bin/busybox": BUSYBOX.read_bytes()}, applets)
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Cmd": ["sleep", "1000000"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    texts = {"config.json": json.dumps(config), "manifest.json": json.dumps(manifest)}
    return tar_of({"layer.tar": layer} | {name: text.encode() for name, text in texts.items()})


def programs():
    """Their sources by their paths in the guest, with this machine's libraries for them."""
    names = ("containerd", "containerd-shim-runc-v2", "ctr")
    sources = [*(GUEST / "usr/bin" / name for name in names), GUEST / "usr/sbin/runc"]
    sources.append(PROGRAMS / "kubelet")
    needed = subprocess.check_output(["ldd", *sources], text=True)
    libraries = {path[1:]: path for path in re.findall(r"(/\S+) \(0x", needed)}
    return {f"usr/bin/{source.name}": source for source in sources} | libraries


class WithRealKubelet(Kubernetes):
    is_real = True

    def __init__(self, folder):
        require_programs("qemu-system-x86_64")
        require(BUSYBOX.exists(), "the guest must be unpacked; ./dev test kubelet does that")
        super().__init__(folder)
        (kernel,) = GUEST.glob("boot/vmlinuz-*")
        self.node_script = f"""
            (cd root && {BUSYBOX} find . | {BUSYBOX} cpio -o -H newc) >/run/initrd && rm -r root
            ip route add local {ADDRESS} dev lo src 127.0.0.1
            qemu-system-x86_64 -accel tcg -cpu Nehalem -m 3000 -nographic -no-reboot \\
                -kernel {kernel} -initrd /run/initrd \\
                -append 'console=ttyS0 quiet panic=-1 norandmaps mitigations=off \
                    shared={folder.parent} modules="{MODULES}"' \\
                -virtfs local,path={folder.parent},mount_tag=shared,security_model=none \\
                -nic user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:{ADDRESS}:10250-:10250
        """

    def write_files(self):
        super().write_files()
        server = {
            "server": f"https://{HOST_ADDRESS}:{SERVER_PORT}",
            "certificate-authority": None,
            "insecure-skip-tls-verify": True,
        }
        texts = {
            "etc/kubeconfig.json": json.dumps(self.kubeconfig({"token": "admin"}, server)),
            "etc/kubelet.json": json.dumps(KUBELET),
            "etc/containerd.toml": CONTAINERD,
            "etc/cni/net.d/none.conf": '{"cniVersion": "0.3.1", "name": "none", "type": "none"}',
            "opt/cni/bin/none": NETWORK_PLUGIN,
            "opt/cni/bin/loopback": NETWORK_PLUGIN,
            "etc/passwd": "root:x:0:0::/:/bin/sh\n",
            "etc/hosts": "127.0.0.1 localhost\n",
            "etc/resolv.conf": "",
            "etc/machine-id": "0123456789abcdef" * 2,
        }
        modules = {path.stem: path for path in GUEST.rglob("*.ko")}
        copies = {"init": HERE / "kube_guest.sh", "bin/busybox": BUSYBOX, **programs()}
        copies |= {f"modules/{name}.ko": modules[name] for name in MODULES.split()}
        root = self.folder / "root"
        for name in (*texts, *copies):
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(copies[name], path) if name in copies else path.write_text(texts[name])
            path.chmod(0o755)
        (root / "image.tar").write_bytes(image())

    def join_node(self):
        def is_ready():
            node = self.api("GET", f"nodes/{NODE}")
            conditions = node["status"].get("conditions", []) if node else []
            return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

        wait_until(is_ready, f"the node; see {self.folder}/node.log")
        gpus = {GPU: str(self.gpus)}
        status = {"capacity": gpus, "allocatable": gpus}
        self.api("PATCH", f"nodes/{NODE}/status", {"status": status})
