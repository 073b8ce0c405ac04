"""A function, made ready for the workers of _worker.py."""

import inspect
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Callable
from types import CodeType
from typing import IO, Any

from besom._error import Error
from besom._space import Objects
from besom._worker import Task

WHOLE_NAMES = ("config", "params")


def _signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    if not callable(function):
        raise Error(f"tune needs a function first, but got {function!r:.60}")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise Error("tune cannot await a function; give one that calls asyncio.run on it")
    try:
        return inspect.signature(function)
    except ValueError:  # one that is written in C
        return None


def make_task(function: Callable[..., Any], names: list[str], objects: Objects) -> Task:
    """Finds how to call it, so that a misspelt name fails before any process starts."""
    task, signature = Task(function, objects), _signature_of(function)
    if not signature:
        return task
    needed = [
        name
        for name, argument in signature.parameters.items()
        if argument.default is argument.empty
        and argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    ]
    if len(needed) == 1 and needed[0] in WHOLE_NAMES and needed[0] not in names:
        task.takes_dictionary = True
        return task
    task.takes_seed = "seed" in needed and "seed" not in names
    task.inactive = dict.fromkeys(name for name in needed if name in names)
    try:
        signature.bind_partial(**dict.fromkeys(names))
        signature.bind(**dict.fromkeys(names + ["seed"] * task.takes_seed))
    except TypeError as mismatch:
        raise Error(
            f"the function takes {signature}, and the parameters are {', '.join(names)}: "
            f"{mismatch}. To get them as one dictionary, take one argument called `config`"
        ) from None
    return task


def save_task(task: Task, objectives: list[str], file: IO[bytes]) -> None:
    import cloudpickle

    sources: dict[str, list[str]] = {}
    classes: dict[str, type] = {}  # of the script or notebook; filled as the task is pickled
    in_main = vars(sys.modules["__main__"])

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        """Keeps what a traceback needs: cloudpickle drops file names, and a cell has no file."""

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type) and in_main.get(value.__name__, 0) is value:
                classes[value.__name__] = value
            if not isinstance(value, CodeType):
                return super().reducer_override(value)
            sources[value.co_filename] = linecache.getlines(value.co_filename)
            return marshal.loads, (marshal.dumps(value),)

    path = [os.path.abspath(folder) for folder in sys.path]
    pickle.dump((sys.version_info[:2], path, objectives), file)
    try:
        Pickler(file).dump((task, classes))
    except Exception as cause:
        raise Error(
            f"the function cannot be sent to a worker process: {cause}. "
            "Make what it needs of that kind, such as an open file or a lock, inside it"
        ) from cause
    pickle.dump(sources, file)
    file.flush()
