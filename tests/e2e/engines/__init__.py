"""Engines for the contract suite: real ones, in namespaces that end with the tests, and a stand-in
for SageMaker.

Each module here has a `running(folder)` context manager, which yields an Engine.
"""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from support import require, wait_until


class Engine:
    """What the contract suite needs of one. Trials see this machine's files unless it says not."""

    flags = ""  # for `besom run`
    shared_flags = ""  # more of them, for an engine that must be told that storage is shared
    sees_files = True
    gpus = 0  # in all

    def attach(self, besom):
        """`besom`, but able to reach the engine."""
        raise NotImplementedError

    def jobs(self):
        """The names of all jobs that are pending or running, whoever started them."""
        raise NotImplementedError

    def bystander(self, name, gpus=0):
        """A context in which someone else's job of that name is running."""
        raise NotImplementedError

    def preempt(self, name):
        """Takes a running job's machine away, in the engine's own manner."""
        raise NotImplementedError

    def outage(self):
        """A context in which the engine cannot be reached, and its jobs go on."""
        raise NotImplementedError


def require_programs(*names):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    missing = [name for name in names if not shutil.which(name, path=path)]
    require(not missing, f"{' and '.join(missing)} must be installed; ./dev test all does that")
    require(os.geteuid() == 0, "engines can be started only by root")


@contextlib.contextmanager
def sandbox(script, folder: Path, env=None):
    """Runs a shell script with no network but its own, and ends all that it starts.

    Yields, once the script is over, the words that run a command in that network.
    """
    ready, log = folder / "ready", folder / "sandbox.log"
    whole = f"set -e; PATH=$PATH:/usr/sbin:/sbin; ip link set lo up\n{script}\ntouch {ready}\n"
    # No clean-up runs in a pytest that is terminated or killed, so the kernel must do it.
    tether = ["setpriv", "--pdeathsig=KILL"]
    unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with log.open("wb") as output:
        holder = subprocess.Popen(
            [*tether, *unshare, "sh", "-c", whole + "while :; do sleep 1000; done"],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: ready.exists() or holder.poll() is not None, "the engine", 300)
        assert ready.exists(), log.read_text(errors="replace")[-4000:]
        yield ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
    finally:
        holder.kill()
        holder.wait()
