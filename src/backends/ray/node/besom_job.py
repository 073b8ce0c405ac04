"""Runs one trial as a Ray job, and does for it what Ray does not.

It enforces the time limit and the grace, ends all that the trial started, and marks up the job's
log so that besom can read on from where it stopped (see ../excerpt.h). It travels in the job's
ticket, beside besom_ticket.py. Every trial waits for its imports, so they are few.
"""

from __future__ import annotations

import ctypes
import os
import select
import signal
import sys
import time

from besom_ticket import TICKET

HERE = os.path.dirname(os.path.abspath(__file__))
SUPERVISOR = os.getppid()
MARK_EVERY_BYTES = 16384
SETTLE_S_MAX = 10
LISTING_S_MAX = 0.25  # from Ray's listing a job's processes to its signalling them
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
prctl = ctypes.CDLL(None).prctl


def write(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]


def mark(text: object) -> None:
    write(f"\x1e{TICKET['name']} {text}\n".encode(errors="replace"))


def read_stat(path: str) -> list[bytes]:
    """The state, the parent and so on; empty once the process is gone."""
    try:
        with open(f"{path}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


def descendants(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if stat := read_stat(f"/proc/{pid}"):
            children.setdefault(int(stat[1]), []).append(int(pid))
    found = children.pop(root, [])
    for parent in found:
        found += children.pop(parent, [])
    return found


def signal_descendants(number: int) -> None:
    for pid in descendants(os.getpid()):
        try:
            os.kill(pid, number)
        except OSError:
            continue


def is_supervisor_busy() -> bool:
    proc, log = f"/proc/{SUPERVISOR}", os.readlink("/proc/self/fd/1")
    try:
        return any(os.readlink(fd.path) == log for fd in os.scandir(f"{proc}/fd")) or any(
            read_stat(task.path)[:1] in ([b"R"], [b"D"]) for task in os.scandir(f"{proc}/task")
        )
    except FileNotFoundError:
        return os.getppid() == SUPERVISOR


def await_supervisor() -> None:
    """Ray starts a job that was stopped while it was pending, and only then signals it.

    Once the supervisor is idle it has done that, and has also written its own line to the log.
    """
    deadline, calm = time.monotonic() + SETTLE_S_MAX, 0
    while calm < 2 and time.monotonic() < deadline:
        time.sleep(0.003)
        calm = 0 if is_supervisor_busy() else calm + 1


def trial_environment() -> dict[bytes, bytes]:
    """The job's, without the ticket, which the trial's own Ray workers must not ask for."""
    with open("/proc/self/environ", "rb") as file:  # Python adds a locale to os.environ
        env = dict(item.split(b"=", 1) for item in file.read().split(b"\0") if b"=" in item)
    env |= TICKET["env"]
    paths = env.pop(b"PYTHONPATH", b"").split(b":")
    paths = [path for path in paths if path and path != os.fsencode(HERE)]
    if TICKET["env"]:
        paths.append(os.fsencode(HERE))
        env[b"BESOM_ENV_NAMES"] = b" ".join(TICKET["env"])
        env[b"BESOM_EARLIER_ENV_HOOK"] = env.get(b"RAY_RUNTIME_ENV_HOOK", b"")
        env[b"RAY_RUNTIME_ENV_HOOK"] = b"besom_env.add_setup_hook"
    if paths:
        env[b"PYTHONPATH"] = b":".join(paths)
    if config := env.get(b"RAY_JOB_CONFIG_JSON_ENV_VAR"):
        item = f'"py_modules": ["{TICKET["uri"]}"]'.encode()
        config = config.replace(item + b", ", b"").replace(b", " + item, b"")
        env[b"RAY_JOB_CONFIG_JSON_ENV_VAR"] = config
    return env


def launch(output: int) -> int:
    """In a session of its own, so that `kill 0` in a script does not look like a preemption."""
    env = trial_environment()
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        if os.path.isdir(TICKET["folder"]):
            os.chdir(TICKET["folder"])
        os.execve("/bin/sh", ["sh", "-c", TICKET["script"], "besom", *TICKET["command"]], env)
    except OSError as error:
        os.write(output, f"besom: cannot start the command: {error}\n".encode())
    finally:
        os._exit(126)


class Trial:
    """Its output comes through a pipe, since `>/dev/stderr` would empty the log itself."""

    def __init__(self) -> None:
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        prctl(PR_SET_PDEATHSIG, signal.SIGHUP)
        self.signals, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        self.output, self.inlet = os.pipe()  # kept open, so that `output` never ends
        self.n_marks = self.unmarked_bytes = 0
        mark(self.n_marks)
        self.pid = launch(self.inlet)
        self.verdict = ""  # the first cause of its end
        self.began = time.monotonic()
        self.due = self.began + TICKET["time_limit_s"]

    def end(self, verdict: str, grace_s: float) -> None:
        self.due = min(self.due if self.verdict else float("inf"), time.monotonic() + grace_s)
        self.verdict = self.verdict or verdict

    def relay(self) -> None:
        data = os.read(self.output, 1 << 16)
        write(data)
        self.unmarked_bytes += len(data)
        if self.unmarked_bytes >= MARK_EVERY_BYTES:
            self.n_marks, self.unmarked_bytes = self.n_marks + 1, 0
            mark(self.n_marks)

    def on_exit(self, code: int) -> None:
        if not self.verdict:
            self.end(f"exit {code}" if code >= 0 else f"signal {-code}", TICKET["grace_s"])
            if self.reap():
                signal_descendants(signal.SIGTERM)

    def reap(self) -> bool:
        """Returns whether any process is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid:
                    self.on_exit(os.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            return False
        return True

    def step(self) -> bool:
        wait_s = min(max(self.due - time.monotonic(), 0.02), 3600)
        ready = select.select([self.output, self.signals], [], [], wait_s)[0]
        if self.output in ready:
            self.relay()
        signals = os.read(self.signals, 4096) if self.signals in ready else b""
        if os.getppid() != SUPERVISOR:
            self.end("terminated", 0)  # Ray kills this process within a second
        if signal.SIGTERM in signals:
            self.end("terminated", TICKET["grace_s"])
            if time.monotonic() < self.began + LISTING_S_MAX:  # else Ray signals all of them
                signal_descendants(signal.SIGTERM)
        if time.monotonic() >= self.due:
            signal_descendants(signal.SIGKILL if self.verdict else signal.SIGTERM)
            self.end("limit", TICKET["grace_s"])
        return signal.SIGCHLD not in signals or self.reap()

    def run(self) -> str:
        try:
            while self.step():
                pass
        except OSError:  # the log's disk is full
            signal_descendants(signal.SIGKILL)
            raise
        while select.select([self.output], [], [], 0)[0]:
            self.relay()
        return self.verdict


def remove_tree(path: str) -> None:
    """Spares the import of shutil where there are only files and empty folders."""
    try:
        for entry in os.scandir(path):
            (os.rmdir if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
        os.rmdir(path)
    except OSError:
        import shutil

        shutil.rmtree(path, ignore_errors=True)


def stand_aside_for_strangers() -> None:
    """Ends the job if its GPU is occupied, but not at once: Ray would give it to the next job."""
    from besom_gpus import describe_strangers

    def look() -> str:
        return describe_strangers(neighbours() if TICKET["gpus"] < 1 else None)

    if strangers := look():
        mark(f"end occupied {strangers}")
        remove_tree(HERE)
        deadline = time.monotonic() + TICKET["stand_aside_s"]
        while time.monotonic() < deadline and look():
            time.sleep(1)
        sys.exit(1)


def neighbours() -> list[int]:
    """The processes that Ray has put on this node, which may share a GPU by right."""
    pid = SUPERVISOR
    while stat := read_stat(f"/proc/{pid}"):
        with open(f"/proc/{pid}/comm") as name:
            if name.read().strip() == "raylet":
                return descendants(pid)
        pid = int(stat[1])
    return descendants(1)


def main() -> None:
    os.unlink(f"{HERE}/besom_ticket.py")  # first, since it holds the values of `env`
    os.environb.update(TICKET["env"])
    await_supervisor()
    if TICKET["gpus"]:
        stand_aside_for_strangers()
    try:
        verdict = Trial().run()
        if verdict == "exit 0" and TICKET["return_path"]:
            from besom_return import send_folder

            if trouble := send_folder(
                TICKET["scratch"], TICKET["return_port"], TICKET["return_path"]
            ):
                write(f"\n[besom: its folder did not all reach the head: {trouble}]\n".encode())
                verdict += " unsent"
    finally:
        remove_tree(HERE)
        if TICKET["scratch"]:
            remove_tree(TICKET["scratch"])
    mark(f"end {verdict}")
    os._exit(verdict != "exit 0")


if __name__ == "__main__":
    main()
