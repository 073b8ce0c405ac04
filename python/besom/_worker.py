"""The `reuse` worker in which the function of `besom.tune` runs."""

from __future__ import annotations

import linecache
import os
import pickle
import random
import sys
from types import GeneratorType

from besom import _script
from besom._error import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FUNCTION_NAME = "function.pickle"
MESSAGE_CHARS_MAX = 300


def _fresh(value: Any) -> Any:
    """Or `layers.append(10)` in one trial would change the choice for later ones.

    Other objects may be large, or be known by their identity, so they are not copied.
    """
    if type(value) is dict:
        return {key: _fresh(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_fresh, value))
    return set(value) if type(value) is set else value


class Task:
    """What the caller sends. Its file has what loading needs, then this, then the source code."""

    def __init__(self, function: Callable[..., Any], objects: dict[str, dict[str, Any]]) -> None:
        self.function = function
        self.objects = objects
        self.takes_dictionary = False
        self.inactive: dict[str, None] = {}  # arguments that need a value whatever `when` says
        self.takes_seed = False

    def call(self, trial: dict[str, Any]) -> Any:
        params = trial["params"]
        for name, by_label in self.objects.items():
            if name in params:
                params[name] = _fresh(by_label.get(params[name], params[name]))
        if self.takes_dictionary:
            return self.function(_script.Params(params))
        if self.takes_seed:
            return self.function(**self.inactive | params, seed=trial["seed"])
        return self.function(**self.inactive | params)


def _load(trial_dir: str) -> tuple[Task, list[str]]:
    folder = os.path.dirname(os.path.dirname(trial_dir))
    with open(os.path.join(folder, FUNCTION_NAME), "rb") as file:
        version, sys.path[:], objectives = pickle.load(file)
        if version != sys.version_info[:2]:
            raise Error(f"the function was saved by Python {version[0]}.{version[1]}; use that")
        task, classes = pickle.load(file)
        vars(sys.modules["__main__"]).update(classes)  # where pickle and torch.save look for them
        for name, lines in pickle.load(file).items():
            linecache.cache[name] = (0, None, lines, name)  # with no time, it is never read anew
    return task, objectives


def _seed(seed: int) -> None:
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def _report(result: Any, objectives: list[str]) -> None:
    if result is None:
        return
    if not hasattr(result, "items"):
        values = result if isinstance(result, (tuple, list)) else (result,)
        if len(values) != len(objectives):
            raise Error(
                f"the function gave {len(values)} value(s) for {len(objectives)} objective(s); "
                f"give a dictionary with {', '.join(map(repr, objectives))}"
            )
        result = dict(zip(objectives, values, strict=True))
    _script.report(result)


def _run(task: Task, trial: dict[str, Any], objectives: list[str]) -> None:
    _seed(trial["seed"])
    result = task.call(trial)
    while isinstance(result, GeneratorType):
        try:
            step = next(result)
        except StopIteration as end:
            result = end.value
        else:
            _report(step, objectives)
    _report(result, objectives)


def _fail(error: Exception) -> None:
    import json
    import traceback

    place = error.__traceback__
    while place and place.tb_frame.f_globals is globals():
        place = place.tb_next
    traceback.print_exception(type(error), error, place, file=sys.__stdout__)
    try:
        words = " ".join(str(error).replace("\0", " ").split())
    except Exception:
        words = ""
    message = f"{type(error).__name__}: {words}".removesuffix(": ")[:MESSAGE_CHARS_MAX]
    _script.say(f"failed: {json.dumps(message.encode(errors='replace').decode())}")
    if "CUDA" in words:  # after most such errors, all further calls in the process fail too
        sys.exit(1)


def main() -> None:
    task = None
    for trial in _script.read_trials():
        try:
            if not task:
                task, objectives = _load(trial["trial_dir"])
            _run(task, trial, objectives)
        except Exception as error:
            _fail(error)
