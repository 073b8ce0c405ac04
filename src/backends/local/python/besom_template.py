"""Imports the modules of `preload`, and forks a trial for each request of its keeper (template.c).

A request is four descriptors: the trial's two outputs, a file of lists of words, and a channel.
An answer on that channel is a letter and a text:

    F  the trial's process id; it starts when a byte comes back
    N  a note for its log
    R  why trials cannot be forked, which ends the run

It runs in the user's interpreter, from Python 3.9 on, with nothing but the standard library.
"""

from __future__ import annotations

import os
import sys

# Until the script's folder takes its place, the current one must not hide the standard library.
HAS_FIRST_PATH = sys.path[:1] == [""]
del sys.path[:HAS_FIRST_PATH]

import _socket
import array
import atexit
import importlib
import re
import stat
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

__name__ = "besom_template"
OWN_NAMES = ("BESOM_TEMPLATE", "BESOM_TEMPLATE_FORKED", "BESOM_TEMPLATE_MODULES", "BESOM_TRIALS_FD")
OWN_VARIABLES = {name: os.environ.pop(name) for name in OWN_NAMES}
MODULES = OWN_VARIABLES["BESOM_TEMPLATE_MODULES"].split(",")
REQUESTS_FD = int(OWN_VARIABLES["BESOM_TRIALS_FD"])
KEEPER = os.getppid()

forked: Any = type(sys)("besom_forked")
exec(OWN_VARIABLES["BESOM_TEMPLATE_FORKED"], vars(forked))

# What Python code reads is observed. These are read where that cannot be seen.
READ_AT_START = re.compile(r"PATH$|PYTHON|LD_|LC_|LANG|TZ$|MALLOC_|GLIBC_")
READ_BY_LIBRARIES = re.compile(
    r"(?!KMP_DUPLICATE_LIB_OK|KMP_INIT_AT_FORK)"  # scikit-learn sets these for whoever comes next
    r"(G?OMP|KMP|MKL|OPENBLAS|BLIS|ATEN|NPY)_|\w*_(MAX|NUM|INTRAOP)_THREADS$"
)
# What these leave until a script first needs it, and nearly every script does.
LAZY_PARTS = {"torch": ("torch._dynamo",)}
# jemalloc, as in pyarrow, does without its thread in a fork.
DISPENSABLE_THREADS = ("jemalloc_bg_thd",)
# Those of spec/conventions/hooks/, which come first on PYTHONPATH in a copy for each trial.
HOOKS, HOOKS_FOLDER = ("besom_wandb", "besom_tensorboard"), ".besom-python"
THREAD_EXIT_S = 1
EVERY_VARIABLE = "="  # which names none


class Request:
    def __init__(self, fds: list[int]) -> None:
        self.fds = fds
        self.out, self.err, file, self.channel = fds
        words = map(os.fsdecode, os.pread(file, os.fstat(file).st_size, 0).split(b"\0"))
        lists = [[next(words) for _ in range(int(next(words)))] for _ in range(6)]
        self.template_command, self.interpreter, target, inherited, own, assigned = lists
        self.kind, self.target, *self.arguments = target
        pairs = (variable.partition("=") for variable in inherited + own + assigned)
        self.environment = {name: value for name, _, value in pairs if name}
        self.program = [word for word in self.interpreter if word not in assigned] + target[:2]
        self.argv = [self.target if self.kind == "--" else self.kind, *self.arguments]
        self.hooks = os.path.join(self.environment["BESOM_TRIAL_DIR"], HOOKS_FOLDER)

    def setting(self, name: str) -> str | None:
        """As far as it matters to the imports."""
        value = self.environment.get(name)
        return value.replace(self.hooks, "") if value and name == "PYTHONPATH" else value

    def answer(self, kind: str, text: object) -> None:
        os.write(self.channel, f"{kind}{text}".encode(errors="replace")[:4000])

    def refuse(self, reason: str) -> NoReturn:
        forked.flush_streams()
        self.answer("R", f"preload: {reason}")
        os._exit(1)

    def take_outputs(self) -> None:
        os.dup2(self.out, 1)
        os.dup2(self.err, 2)

    def close(self) -> None:
        for fd in self.fds:
            os.close(fd)


def receive(requests: _socket.socket, flags: int = 0) -> Request | None:
    fds = array.array("i")
    space = _socket.CMSG_SPACE(4 * fds.itemsize)
    for _, _, data in requests.recvmsg(1, space, flags | _socket.MSG_CMSG_CLOEXEC)[1]:
        fds.frombytes(data)
    return Request(list(fds)) if fds else None


def open_files() -> dict[int, int]:
    """The mode of each descriptor's file."""
    modes = {}
    for fd in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            modes[fd] = os.fstat(fd).st_mode
    return modes


def read_proc(path: str) -> str:
    with suppress(OSError), open(f"/proc/self/{path}", errors="replace") as file:
        return file.read()
    return ""


def has_started_cuda() -> bool:
    driver = re.search(r"/.*/libcuda\.so\S*", read_proc("maps"))
    if not driver or not forked.ctypes:
        return False
    count = forked.ctypes.c_int()  # the call fails until the driver is initialised
    return bool(forked.ctypes.CDLL(driver[0]).cuDeviceGetCount(forked.ctypes.byref(count)) == 0)


def other_threads() -> list[str]:
    others = (tid for tid in os.listdir("/proc/self/task") if int(tid) != os.getpid())
    names = {int(tid): read_proc(f"task/{tid}/comm").strip() for tid in others}
    for thread in sys.modules["threading"].enumerate() if "threading" in sys.modules else ():
        if thread.native_id in names:
            names[thread.native_id] = thread.name
    return [name for name in names.values() if name not in DISPENSABLE_THREADS]


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of threads, which have been looked at
        return os.fork()


def threads_lost_in_a_fork() -> list[str]:
    """A library that is ready for a fork, such as OpenBLAS, ends its threads before one."""
    if other_threads():
        os.waitpid(fork() or os._exit(0), 0)
    deadline = time.monotonic() + THREAD_EXIT_S
    while other_threads() and time.monotonic() < deadline:
        time.sleep(0.005)
    return other_threads()


def has_children() -> bool:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def stamp(path: str) -> tuple[int, ...]:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_ctime_ns
    return ()


class WatchedArguments(list):  # type: ignore[type-arg]
    """Stands in for sys.argv, and notes whether more than the program's name is read."""

    was_read = False

    def __getitem__(self, index: Any) -> Any:
        self.was_read |= index != 0
        return super().__getitem__(index)

    def __iter__(self) -> Iterator[Any]:
        self.was_read = True
        return super().__iter__()

    def __contains__(self, word: object) -> bool:
        return word in iter(self)

    def __getattribute__(self, name: str) -> Any:
        if name in ("copy", "count", "index", "pop"):
            self.was_read = True
        return super().__getattribute__(name)


def is_importing_own_module() -> bool:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return bool(forked.is_own(frame.f_globals.get("__file__")))


@contextmanager
def watching_environment(names: set[str]) -> Iterator[None]:
    """Adds to `names` the variables that are asked for by name.

    Libraries copy them all, to start a program with. The user's code may be looking for its
    parameters, so there that adds EVERY_VARIABLE.
    """
    kind: Any = type(os.environ)
    look_up, list_names = kind.__getitem__, kind.__iter__
    listed: dict[int, object] = {}  # a listing makes new strings, so they are known by identity

    def noting_look_up(environment: Any, name: Any) -> Any:
        if id(name) not in listed and isinstance(name, (str, bytes)):
            names.add(os.fsdecode(name))
        return look_up(environment, name)

    def noting_list(environment: Any) -> Iterator[Any]:
        if is_importing_own_module():
            names.add(EVERY_VARIABLE)
        for name in list_names(environment):
            yield listed.setdefault(id(name), name)

    kind.__getitem__, kind.__iter__ = noting_look_up, noting_list
    try:
        yield
    finally:
        kind.__getitem__, kind.__iter__ = look_up, list_names


class Template:
    """The imports, and all that they depend on."""

    def __init__(self, first: Request) -> None:
        self.first = first
        self.reads: dict[str, set[str]] = {}  # variables, by the package whose import read them
        self.found: dict[str, dict[str, str]] = {}  # the environment as that import found it
        self.fds_before = set(open_files())
        self.seeds = forked.Seeds()
        forked.set_first_path(first.kind, first.target, HAS_FIRST_PATH)
        sys.argv = self.argv = WatchedArguments(first.argv)
        with self.seeds.watching():
            for name in MODULES:
                self.load(name)
                self.check(name)
        self.offsets = {
            fd: os.lseek(fd, 0, os.SEEK_CUR)
            for fd, mode in self.new_files().items()
            if stat.S_ISREG(mode) and not os.lstat(f"/proc/self/fd/{fd}").st_mode & stat.S_IWUSR
        }
        self.stamps = {
            path: stamp(path) for path in forked.own_modules() if HOOKS_FOLDER not in path
        }
        forked.freeze()
        forked.flush_files()

    def new_files(self) -> dict[int, int]:
        return {fd: mode for fd, mode in open_files().items() if fd not in self.fds_before}

    def load(self, name: str) -> None:
        package = name.partition(".")[0]
        self.found.setdefault(package, dict(os.environ))
        try:
            with watching_environment(self.reads.setdefault(package, set())):
                importlib.import_module(name)
                for part in LAZY_PARTS.get(package, ()):
                    with suppress(Exception):  # it is not in every version
                        importlib.import_module(part)
        except (Exception, SystemExit) as error:
            if self.argv.was_read:
                return
            forked.print_exception(error)
            self.first.refuse(
                f"{sys.executable} cannot import {name}: {type(error).__name__}: {error}; "
                "correct the name, or install it there"
            )

    def check(self, name: str) -> None:
        if self.argv.was_read:
            flaw = "reads the command line, which is each trial's own"
        elif has_started_cuda():
            flaw = "initialises CUDA, which cannot be used after a fork"
        elif threads := threads_lost_in_a_fork():
            flaw = f"starts threads that a fork would lose ({', '.join(sorted(set(threads)))})"
        elif has_children():
            flaw = "leaves a process running, which trials would share"
        elif any(stat.S_ISSOCK(mode) for mode in self.new_files().values()):
            flaw = "leaves a socket open, which trials would share"
        else:
            return
        self.first.refuse(f"importing {name} {flaw}; name only the libraries that it imports")

    def changed_variables(self, request: Request) -> list[str]:
        old, new = self.first.environment, request.environment
        return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))

    def why_stale(self, request: Request) -> str | None:
        if request.program != self.first.program:
            return "the command differs"
        for name in self.changed_variables(request):
            if request.setting(name) == self.first.setting(name):
                continue
            is_read = any(names & {name, EVERY_VARIABLE} for names in self.reads.values())
            if is_read or READ_AT_START.match(name) or READ_BY_LIBRARIES.match(name):
                return f"{name} differs, which is read at import"
        edited = (path for path, before in self.stamps.items() if stamp(path) != before)
        return next((f"{path} has changed" for path in edited), None)

    def enter(self, request: Request) -> None:
        """Makes a fork the trial's own. What the imports or a wrapper put in os.environ stays."""
        for name in self.changed_variables(request):
            if name in request.environment:
                os.environ[name] = request.environment[name]
            else:
                os.environ.pop(name, None)
        for fd, offset in self.offsets.items():
            os.lseek(fd, offset, os.SEEK_SET)
        self.argv[:] = sys.argv = request.argv
        if hasattr(sys, "orig_argv"):
            kind = [request.kind] if request.kind != "--" else []
            sys.orig_argv = [*sys.orig_argv[:-3], *kind, request.target, *request.arguments]
        for hook in sys.modules.keys() & HOOKS:
            sys.modules[hook].on_forked(request.hooks)
        for name in self.seeds.renew():
            request.answer("N", f"preload: an import seeded {name}, so trials start it alike")
        forked.on_first_imports(set(self.reads), self.late_setting_check(request))

    def late_setting_check(self, request: Request) -> Callable[[str], None]:
        at_start = dict(os.environ)

        def check(package: str) -> None:
            for name, value in os.environ.items():
                is_new = value not in (at_start.get(name), self.found[package].get(name))
                if is_new and (name in self.reads[package] or READ_BY_LIBRARIES.match(name)):
                    request.refuse(
                        f"the script sets {name} before it imports {package}, which would have no "
                        f"effect, as that is imported already; put `env {name}=VALUE` with the "
                        "same value before python in the command"
                    )

        return check


def start_again(request: Request) -> NoReturn:
    """As a new template, which finds the request still unread."""
    atexit._run_exitfuncs()
    request.take_outputs()
    os.chdir(forked.FOLDER)
    os.set_inheritable(REQUESTS_FD, True)
    environment = {**request.environment, **OWN_VARIABLES}
    os.execvpe(request.template_command[0], request.template_command, environment)


def fork_for_keeper(request: Request) -> bool:
    """True in the trial, which is a grandchild whose parent has gone."""
    reader, writer = os.pipe()
    between = fork()
    if not between:
        trial = -1
        try:
            trial = fork()
        finally:
            if trial:
                with suppress(OSError):
                    os.setpgid(trial, trial)
                    os.write(writer, b"%d" % trial)
                os._exit(0)
    os.close(writer)
    if between:
        os.waitpid(between, 0)
        request.answer("F", int(os.read(reader, 32)))
    os.close(reader)
    return not between


def main() -> NoReturn:
    os.set_inheritable(REQUESTS_FD, False)
    requests = _socket.socket(fileno=REQUESTS_FD)
    requests.setblocking(True)
    template = None
    while waiting := receive(requests, _socket.MSG_PEEK):
        waiting.take_outputs()
        template = template or Template(waiting)
        if reason := template.why_stale(waiting):
            waiting.answer("N", f"preload: importing again, as {reason}")
            start_again(waiting)
        waiting.close()
        request = receive(requests)
        assert request
        if fork_for_keeper(request):
            requests.close()
            forked.await_start(request.channel, KEEPER)
            for fd in request.fds[:-1]:
                os.close(fd)
            template.enter(request)
            forked.run(request.kind, request.target)
        request.close()
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
    atexit._run_exitfuncs()
    os._exit(0)


main()
