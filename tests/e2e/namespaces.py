"""Small disks and other hosts, made of private namespaces that end with the test."""

import contextlib
import shlex
import subprocess
from pathlib import Path

from support import FOREVER, require, sh, wait_until


def require_namespaces():
    probe = subprocess.run(
        ["unshare", "-Urmu", "mount", "-t", "tmpfs", "none", "/mnt"], check=False
    )
    require(probe.returncode == 0, "user namespaces are not allowed here")


@contextlib.contextmanager
def mounted(besom, *mount, at):
    """Yields a besom that sees the mount at `at`, and the path by which the test can reach it."""
    require_namespaces()
    at.mkdir(exist_ok=True)
    script = f"{shlex.join(map(str, [*mount, at]))} && echo ready && exec {FOREVER}"
    holder = besom.spawn("unshare", "-Urm", *sh(script))
    wait_until(lambda: holder.out or not holder.is_running, "the mount")
    require(holder.out, f"cannot mount: {holder.err}")
    enter = ["nsenter", "--user", "--mount", "--preserve-credentials", f"--target={holder.pid}"]
    inside = besom.but(under=[*enter, "env", f"--chdir={besom.folder}"])
    try:
        yield inside, Path(f"/proc/{holder.pid}/root{at}")
    finally:
        inside.spawn("umount", "--lazy", at).wait(None)
        holder.kill()


def on_host(besom, name):
    """For a besom that `mounted` gave."""
    return besom.but(under=["unshare", "--uts", *sh(f'hostname {name} && exec "$@"')])
