"""Drives besom as a user would.

    besom.run("--trials 3 -p x=1..9", sh("echo loss={x}"))   to its end, minimising `loss`
    tuner = besom.start_run("--trials 3", sh(f"{hold('go')}; echo loss=1"))
    besom.await_trials(running=1); besom.touch("go"); tuner.wait()
    besom("best --json").json; besom("status nope", status=2).err

A first argument is split as a shell would split it; later ones are passed as they are.
Tests wait for conditions, never for a time, so a busy machine makes them slow but not wrong.
"""

import contextlib
import dataclasses
import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import pytest

PATIENCE_S = int(os.environ.get("BESOM_PATIENCE_S", 60))
MARK = "E2E_TEST_FOLDER"  # in the environment of every process that a test starts
FOREVER = "sleep 1000"


def sh(script):
    """Many ignore a parameter on purpose, which is refused unless they name BESOM_PARAMS."""
    return ["sh", "-c", f"{script} # BESOM_PARAMS", "sh"]


def python(source):
    return [sys.executable, "-S", "-c", textwrap.dedent(source)]


def hold(name):
    """Shell that waits until the file `name` exists."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


def wait_until(condition, what, patience_s=PATIENCE_S):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + patience_s
    while True:
        is_late = time.monotonic() > deadline
        if value := condition():
            return value
        assert not is_late, f"waited {patience_s} s for {what}"
        time.sleep(0.02)


def assert_quick(measure_s, limit_s):
    """For a promise about time. Load only adds to it, so one good try shows that it is kept."""
    wait_until(lambda: measure_s() < limit_s, f"a try that takes under {limit_s} s")


def require(is_met, lack):
    """Skips the test for what this machine lacks; in CI nothing may be lacking."""
    if not is_met:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(lack)


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def column(trials, key):
    return [trial[key] for trial in trials]


def proc_file(pid, name):
    """Empty once the process is gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def keepers(besom):
    return [pid for pid, name in besom.processes().items() if name == "trial-keeper"]


def lose_machine(besom, tuner):
    """The tuner and its keepers go at once, so that none can clean up for another."""
    os.kill(tuner.pid, signal.SIGSTOP)
    doomed = [tuner.pid, *keepers(besom)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in doomed:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    tuner.wait(None)


class Process:
    """Runs in a session of its own, with its output in files unless `streams` say otherwise."""

    def __init__(self, besom, command, **streams):
        folder = Path(tempfile.mkdtemp(dir=besom.root / "output"))
        self.out_path, self.err_path = folder / "out", folder / "err"
        with self.out_path.open("wb") as out, self.err_path.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **streams}
            self.popen = subprocess.Popen(
                [*besom.prefix, *command],
                cwd=besom.folder,
                env=besom.env,
                start_new_session=True,
                **streams,
            )
        self.pid = self.popen.pid

    @property
    def out(self):
        return self.out_path.read_bytes().decode(errors="replace")

    @property
    def err(self):
        return self.err_path.read_bytes().decode(errors="replace")

    @property
    def json(self):
        return strict_json(self.out)

    @property
    def json_lines(self):
        return [strict_json(line) for line in self.out.split("\n")[:-1]]

    @property
    def is_running(self):
        return self.popen.poll() is None

    def wait(self, status=0):
        """Checks the exit status, unless `status` is None."""
        ended = self.popen.wait(PATIENCE_S)
        assert status in (None, ended), f"status {ended}:\n{self.out[-2000:]}{self.err[-4000:]}"
        return self

    def await_err(self, text):
        wait_until(lambda: text in self.err or not self.is_running, repr(text))
        assert text in self.err

    def interrupt(self):
        """As Ctrl-C does, which reaches the whole group."""
        os.killpg(self.pid, signal.SIGINT)

    def interrupt_again(self):
        """Once the first has been heeded. Two within 30 ms of each other count as one."""
        self.await_err("Ctrl-C again")
        time.sleep(0.1)
        assert self.is_running
        self.interrupt()

    def kill(self, *, group=False):
        (os.killpg if group else os.kill)(self.pid, signal.SIGKILL)
        self.wait(None)


@dataclasses.dataclass
class Besom:
    root: Path  # the test's own
    folder: Path  # where commands are typed
    env: dict
    prefix: tuple = ()
    run_flags: str = ""

    @classmethod
    def within(cls, root):
        for name in ("work", "output", "sanitizer"):
            (root / name).mkdir()
        log = f"log_path={root}/sanitizer/report"
        env = {
            MARK: str(root),
            "PATH": os.environ["PATH"],
            "HOME": str(root),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "CUDA_VISIBLE_DEVICES": "",  # real GPUs are hidden; gpus.py gives stand-ins
            # Beside ASan, GCC's UBSan ignores log_path. So it aborts, and ASan logs that.
            "ASAN_OPTIONS": f"{log}:handle_abort=1",
            "UBSAN_OPTIONS": f"{log}:halt_on_error=1:abort_on_error=1:print_stacktrace=1",
        }
        return cls(root, root / "work", env)

    def but(self, *, folder=None, under=(), **env):
        """The same, from another folder, under a wrapping command, or with more variables."""
        changes = {"folder": folder or self.folder, "env": self.env | env}
        return dataclasses.replace(self, prefix=(*self.prefix, *under), **changes)

    def spawn(self, *command, **streams):
        """Starts any program."""
        return Process(self, map(str, command), **streams)

    def start(self, line, *words, **streams):
        return self.spawn(os.environ["BESOM"], *shlex.split(line), *words, **streams)

    def __call__(self, line, *words, status=0):
        return self.start(line, *words).wait(status)

    def start_run(self, flags, command, **streams):
        """Minimises `loss`, one trial at a time, unless the flags say otherwise."""
        if "imize" not in flags:
            flags += " --minimize loss"
        if "-j" not in flags.split():
            flags += " -j 1"
        return self.start(f"run {self.run_flags} {flags} --", *command, **streams)

    def run(self, flags, command, *, status=0):
        return self.start_run(flags, command).wait(status)

    def trials(self, arguments=""):
        return self(f"trials --json {arguments}").json_lines

    def status(self, name=""):
        return self(f"status --json {name}").json

    def await_trials(self, name="", **counts):
        """Waits until the store shows these counts of trials, by state."""

        def is_shown():
            status = self(f"status --json {name}", status=None)
            return status.out and counts.items() <= status.json["trials"].items()

        wait_until(is_shown, f"trials to be {counts}")

    def await_reports(self, count):
        """Waits until the store shows a trial with so many."""

        def is_shown():
            return count in column(self("trials --json", status=None).json_lines, "reports")

        wait_until(is_shown, f"{count} reports")

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def touch(self, name):
        (self.folder / name).touch()

    def lines(self, name):
        """Empty while there is no such file."""
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def await_lines(self, name, count=1):
        wait_until(lambda: len(self.lines(name)) >= count, f"{count} lines in {name}")
        return self.lines(name)

    def processes(self):
        """The name, by id, of every live process that descends from this test."""
        mark = f"{MARK}={self.root}".encode()
        return {
            int(pid): proc_file(pid, "comm").decode().strip()
            for pid in os.listdir("/proc")
            if pid.isdigit() and mark in proc_file(pid, "environ").split(b"\0")
        }

    def await_no_processes(self, patience_s=PATIENCE_S):
        wait_until(lambda: not self.processes(), "every process to end", patience_s)

    def end_processes(self):
        """Kills what does not end by itself, and returns it."""
        with contextlib.suppress(AssertionError):
            self.await_no_processes(5)
        leftovers = self.processes()
        for pid in leftovers:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return leftovers

    def last_words(self):
        """The ends of a few trials' logs, which often say why a test waited in vain."""
        logs = itertools.islice(self.folder.glob("besom-runs/*/trials/*/output.log"), 4)
        return "\n".join(
            f"{log}:\n{log.read_bytes()[-1000:].decode(errors='replace')}"
            for log in logs
            if log.is_file()
        )

    def sanitizer_reports(self):
        """Without the mere warnings of a process that was killed during its leak check."""
        logs = [path.read_text(errors="replace") for path in (self.root / "sanitizer").iterdir()]
        return [log for log in logs if re.search("ERROR: |runtime error: ", log)]
