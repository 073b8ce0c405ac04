"""Podman, with an image of Debian's static busybox. Its store, state and network are private."""

import contextlib
import io
import os
import shutil
import subprocess
import tarfile

from engines import Engine, require_programs, sandbox

IMAGE = "localhost/busybox:1"

# crun rejects a mixed cgroup layout, so that is hidden. The machine's own /proc is put back, since
# besom and Podman enter only the mounts and the network: they run side by side, as for a user.
SETUP = """
for folder in /sys/fs/cgroup /run /var/lib /var/cache /var/tmp /dev/shm; do
    mount -t tmpfs none $folder
done
umount /proc
"""
CONTAINERS_CONF = """
[containers]
cgroups = "disabled"
netns = "none"
default_ulimits = []
[network]
network_config_dir = "{state}/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "crun"
"""
STORAGE_CONF = """
[storage]
driver = "vfs"
graphroot = "{state}/images"
runroot = "{state}/store"
[storage.options.vfs]
ignore_chown_errors = "true"
"""


def busybox_archive():
    busybox = shutil.which("busybox")
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        archive.add(busybox, "bin/busybox")
        for applet in set(applets) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
    return packed.getvalue()


class Podman(Engine):
    flags = f"--image {IMAGE} -o runtime=podman"

    def __init__(self, enter, env):
        self.enter, self.env = enter, env

    def inside(self, *command, **options):
        env = {"PATH": os.environ["PATH"], **self.env}
        return subprocess.check_output([*self.enter, *command], env=env, **options).decode()

    def __call__(self, *words, **options):
        return self.inside("podman", *words, **options)

    def attach(self, besom):
        return besom.but(under=[*self.enter, "env", f"--chdir={besom.folder}"], **self.env)

    def jobs(self):
        return self("ps", "--all", "--format={{.Names}}").split()

    @contextlib.contextmanager
    def rootless(self, uid, folder):
        """Another Podman, for a user who can read `folder` and has no subordinate ids."""
        state = f"/run/{uid}"
        self.inside("install", "-d", "-m700", f"-o{uid}", f"-g{uid}", state)
        become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
        env = configure(folder, state) | {"HOME": state, "XDG_RUNTIME_DIR": state}
        theirs = Podman([*self.enter, *become], env)
        theirs("import", "--quiet", "-", IMAGE, input=busybox_archive())
        try:
            yield theirs
        finally:
            theirs("rm", "--force", "--all")
            theirs("system", "migrate")  # ends the process that holds its namespaces

    @contextlib.contextmanager
    def bystander(self, name, gpus=0):
        self("run", "--detach", "--stop-timeout=0", f"--name={name}", IMAGE, "sleep", "1000")
        try:
            yield
        finally:
            self("rm", "--force", name)


def configure(folder, state):
    """Writes Podman's settings into `folder`, and returns the variables that name them."""
    (folder / "containers.conf").write_text(CONTAINERS_CONF.format(state=state))
    (folder / "storage.conf").write_text(STORAGE_CONF.format(state=state))
    return {
        "CONTAINERS_CONF": str(folder / "containers.conf"),
        "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
    }


@contextlib.contextmanager
def running(folder):
    require_programs("podman", "crun", "catatonit", "busybox", "ip")
    env = configure(folder, "/run")
    with sandbox(SETUP, folder) as (nsenter, network):
        mounts = network.replace("--net", "--mount").replace("ns/net", "ns/mnt")
        podman = Podman([nsenter, network, mounts], env)
        podman("import", "--quiet", "-", IMAGE, input=busybox_archive())
        try:
            yield podman
        finally:
            podman("rm", "--force", "--all")
