"""Has a fork of besom_template.py start, run and end as a new interpreter would."""

from __future__ import annotations

import _io
import _thread
import _weakref
import atexit
import builtins
import gc
import importlib.machinery
import os
import random
import runpy
import signal
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

ctypes: Any = None
with suppress(ImportError):  # a Python may be built without it
    ctypes = importlib.import_module("ctypes")
LIBC = ctypes and ctypes.CDLL(None)
PR_SET_PDEATHSIG = 1
FOLDER = os.getcwd()  # before an import can change it
STANDARD_LIBRARY = os.path.dirname(random.__file__) + os.sep
FROZEN_FILES: list[Callable[[], Any]] = []  # weak references


def is_package_path(script: str) -> bool:
    """Whether it is a folder or a zip file, from which Python runs __main__.py."""
    for hook in sys.path_hooks:
        with suppress(ImportError):
            return bool(hook(os.path.join(FOLDER, script)))
    return False


def set_first_path(kind: str, target: str, is_wanted: bool) -> None:
    if kind == "--" and is_package_path(target):
        sys.path.insert(0, os.path.join(FOLDER, target))
    elif is_wanted:
        folder = os.path.dirname(os.path.realpath(target))
        sys.path.insert(0, {"--": folder, "-m": FOLDER, "-c": ""}[kind])


def is_own(path: object) -> bool:
    """Whether that is the file of a module that is not installed."""
    return isinstance(path, str) and not ("-packages/" in path or STANDARD_LIBRARY in path)


def own_modules() -> dict[Any, types.ModuleType]:
    """By their files."""
    found = {}
    for module in list(sys.modules.values()):
        path = vars(module).get("__file__") if type(module) is types.ModuleType else None
        if is_own(path):
            found[path] = module
    return found


class Seeds:
    """The global generators: each is seeded anew in a trial, unless an import has seeded it."""

    state: Any = None  # of `random`, if it was seeded; Python seeds it anew in every fork

    @contextmanager
    def watching(self) -> Iterator[None]:
        seed, given = random.seed, []

        def note(a: Any = None, version: int = 2) -> None:
            given.append(a)
            seed(a, version)

        random.seed = note
        yield
        random.seed = seed
        if given and given[-1] is not None:
            self.state = random.getstate()

    def renew(self) -> list[str]:
        """Returns those that were left as they were."""
        kept = []
        if self.state:
            random.setstate(self.state)
            kept.append("random")
        if numpy := sys.modules.get("numpy.random"):
            bits = numpy.mtrand._rand._bit_generator
            if bits._seed_seq is not None:  # numpy.random.seed(N) drops it
                numpy.seed()
            else:
                kept.append("numpy.random")
        # Those of GPUs are made when CUDA starts. A seed that torch draws has 64 bits.
        generator = getattr(sys.modules.get("torch"), "default_generator", None)
        if generator and generator.initial_seed() >= 2**32:
            generator.seed()
        elif generator:
            kept.append("torch")
        return kept


def on_first_imports(packages: set[str], call: Callable[[str], None]) -> None:
    """Calls back at the first `import` statement for each package."""
    original = builtins.__import__

    def watch(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        package = name.partition(".")[0]
        if level == 0 and package in packages:
            packages.discard(package)
            if not packages and builtins.__import__ is watch:
                builtins.__import__ = original
            call(package)
        return original(name, globals, locals, fromlist, level)

    builtins.__import__ = watch


def await_start(channel: int, keeper: int) -> None:
    if not os.read(channel, 1):
        os._exit(1)
    if LIBC:
        LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != keeper:
        os._exit(1)
    # These delete the temporary folders of the imports, which are the template's.
    for finalizer in list(
        sys.modules["weakref"].finalize._registry if "weakref" in sys.modules else ()
    ):
        finalizer.atexit = False


def forget_own_text() -> None:
    """From 3.13 on, tracebacks would show the template's `-c` text for any code in a string."""
    if linecache := sys.modules.get("linecache"):
        linecache.cache.pop("<string>", None)
        getattr(linecache, "_interactive_cache", {}).clear()


def execute(kind: str, target: str) -> None:
    forget_own_text()
    namespace = vars(sys.modules["__main__"])
    if kind == "-m":
        runpy._run_module_as_main(target)  # type: ignore[attr-defined]
    elif kind == "-c":
        exec(compile(target, "<string>", "exec", dont_inherit=True), namespace)
    elif is_package_path(target):
        runpy._run_module_as_main("__main__", False)  # type: ignore[attr-defined]
    else:
        path = os.path.join(FOLDER, target)
        is_compiled = path.endswith(".pyc")
        machinery = importlib.machinery
        loader = (machinery.SourcelessFileLoader if is_compiled else machinery.SourceFileLoader)(
            "__main__", path
        )
        try:
            source = loader.get_data(path)
        except OSError as error:
            print(f"{sys.executable}: can't open file {path!r}: {error.strerror}", file=sys.stderr)
            sys.exit(2)
        namespace.update(__file__=path, __cached__=None, __loader__=loader)
        code = is_compiled and loader.get_code("__main__")
        exec(code or compile(source, path, "exec", dont_inherit=True), namespace)


def print_exception(error: BaseException) -> None:
    """Without the frames of besom's own code."""
    frames, trace = [], error.__traceback__
    while trace:
        if trace.tb_frame.f_globals.get("__name__") not in (__name__, "besom_template"):
            frames.append(trace)
        trace = trace.tb_next
    for frame in reversed(frames):
        frame.tb_next, trace = trace, frame
    sys.excepthook(type(error), error.with_traceback(trace), trace)


def status_of(kind: str, target: str) -> int:
    """Negative for a signal."""
    try:
        execute(kind, target)
    except SystemExit as exit:
        if exit.code is None or isinstance(exit.code, int):
            return (exit.code or 0) & 0xFF
        print(exit.code, file=sys.stderr)
        return 1
    except BaseException as error:
        print_exception(error)
        return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    if LIBC:
        LIBC.fflush(None)


def writable_files() -> list[Any]:
    """Each comes before any that it may write into."""
    files = []
    for thing in (*gc.get_objects(), *(reference() for reference in FROZEN_FILES)):
        with suppress(Exception):  # it is closed
            if issubclass(type(thing), _io._IOBase) and thing.writable():
                files.append(thing)
    layers = (_io.TextIOWrapper, _io.BufferedWriter)
    return sorted(files, key=lambda file: [not isinstance(file, layer) for layer in layers])


def flush_files() -> None:
    for file in writable_files():
        with suppress(Exception):
            file.flush()
    flush_streams()


def freeze() -> None:
    """Or each trial's collector would walk, and so copy, all that is here. It lists what is frozen
    no more, so the files among that are noted."""
    FROZEN_FILES.extend(map(_weakref.ref, writable_files()))
    gc.freeze()


def close_compressed_files() -> None:
    """Until then they are not whole."""
    for file in writable_files():
        if type(file).__module__ in ("gzip", "bz2", "lzma"):
            with suppress(Exception):
                file.close()


def namespaces_of_daemon_threads() -> set[int]:
    namespaces = set()
    frame: Any
    for thread, frame in sys._current_frames().items():
        while frame and thread != _thread.get_ident():
            namespaces.add(id(frame.f_globals))
            frame = frame.f_back
    return namespaces


def drop_objects() -> None:
    """Has what the user's modules hold finalised, newest first. A finaliser can still use their
    code and constants."""
    code = (types.ModuleType, type, types.FunctionType, types.BuiltinFunctionType)
    lasting = (*code, str, int, float)
    in_use = namespaces_of_daemon_threads()
    for module in (sys.modules["__main__"], *reversed(own_modules().values())):
        names = vars(module)
        for name in reversed(list(names)) if id(names) not in in_use else ():
            if not name.startswith("__") and not issubclass(type(names.get(name)), lasting):
                names.pop(name, None)
    gc.collect()


def join_threads() -> None:
    if threading := sys.modules.get("threading"):
        threading._shutdown()


def run(kind: str, target: str) -> NoReturn:
    """Does not take the libraries apart at the end, which can take longer than a short trial."""
    status = 1
    try:
        status = status_of(kind, target)
        closing = (flush_files, close_compressed_files, flush_files)
        for step in (join_threads, atexit._run_exitfuncs, flush_streams, drop_objects, *closing):
            try:
                step()
            except BaseException as error:  # from a signal's handler
                print_exception(error)
        if status < 0:
            signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
    finally:
        os._exit(status)
