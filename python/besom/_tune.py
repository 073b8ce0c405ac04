"""`besom.tune`: writes a call down as an experiment whose command runs the function."""

import datetime
import difflib
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from besom import _script, _space, _tuner
from besom._command import ask
from besom._error import Error
from besom._packing import make_task, save_task
from besom._progress import open_progress
from besom._results import Experiment

# The flags that set a key within another.
NESTED = {
    **dict.fromkeys(("trials", "time", "target", "cost"), "budget"),
    **dict.fromkeys(("cpus", "gpus", "memory", "gpu_memory"), "resources"),
    "interval": "pbt",
}
OWN_KEYS = ("command", "reuse", "pass", "preload")
START_WORKER = "import sys; sys.path[0] = sys.argv.pop(); from besom._worker import main; main()"


def _gather(keys: dict[str, Any], objects: _space.Objects) -> dict[str, Any]:
    """The keywords as the file has them."""
    document = {key.removesuffix("_"): value for key, value in keys.items() if value is not None}
    for key in OWN_KEYS:
        if key in document:
            raise Error(f"{key}: tune runs the function in workers of its own; leave this out")
    for key in document.keys() - NESTED.keys():  # the tuner knows only of the file's own keys
        if near := difflib.get_close_matches(key, NESTED, cutoff=0.8):
            raise Error(f"unknown key {key!r}; did you mean {near[0]!r}?")
    for key in [key for key in document if key in NESTED]:
        outer = document.get(NESTED[key], {})
        if not isinstance(outer, Mapping) or key in outer:
            raise Error(f"{key}: it is part of `{NESTED[key]}`, which is given too; give only one")
        document[NESTED[key]] = {**outer, key: document.pop(key)}
    if isinstance(document.get("from"), Experiment):
        document["from"] = document["from"].folder
    if isinstance(use := document.get("use"), (str, Path)) and os.path.isfile(use):
        document["use"] = os.path.abspath(use)
    if isinstance(points := document.get("points"), (list, tuple)):
        document["points"] = [_space.label_point(point, objects) for point in points]
    return document


def _encode_other(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, range):
        return list(value)
    if _space.plain(value) is value:
        raise TypeError(f"{value!r:.60} is not a number, text, a list or a dictionary")
    return _space.plain(value)


def _lines(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """JSON is YAML. Each line comes with the argument that it is from."""

    def entry(key: str, value: Any, origin: str) -> Iterator[tuple[str, str]]:
        try:
            text = json.dumps({key: value}, indent=0, ensure_ascii=False, default=_encode_other)
        except (TypeError, ValueError) as cause:
            raise Error(f"{origin}: {cause}") from None
        return ((line, origin) for line in f"{text[2:-2]},".split("\n"))

    yield '{"parameters": {', "parameters"
    for name, form in document.pop("parameters").items():
        yield from entry(name, form, f"parameters[{name!r}]")
    yield "},", "parameters"
    for key, value in document.items():
        yield from entry(key, value, key)
    yield "}", ""


def _explain(ending: _tuner.Ending, origins: Sequence[str]) -> str:
    """The tuner's message, with arguments in place of the lines of a file that nobody wrote."""

    def argument(place: re.Match[str]) -> str:
        origin = origins[min(int(place[1]), len(origins)) - 1] if place[1] else ""
        return f"{origin}: " if origin else ""

    words = ending.last_words.strip().removeprefix("besom: ")
    words = re.sub(r"/dev/stdin(?::(\d+))?(?::\d+)?: ", argument, words)
    # A pickled function stays as it was, so there is no going on after mending it.
    words = re.sub(r"\s*If the fault is in the script.*", "", words)
    standing = ending.summary.partition("\n")[0]
    sudden = f"the tuner ended with status {ending.status}; `besom resume` goes on with its run"
    return f"{standing}\n{words}".strip() or sudden


def tune(
    function: Callable[..., Any],
    parameters: Mapping[str, Any],
    *,
    minimize: str | Sequence[str] | None = None,
    maximize: str | Sequence[str] | None = None,
    trials: int | None = None,
    progress: bool = True,
    **keys: Any,
) -> Experiment:
    """Calls `function` many times, in worker processes, to find its best parameters.

        result = besom.tune(lambda x: (x - 2) ** 2, {"x": "0.0..5.0"}, minimize="loss", trials=50)

    The function takes the parameters as keywords. It returns or yields a number or a dictionary
    of metrics, or calls `besom.report`. `keys` are those of an experiment file.
    """
    if _script.current:
        raise Error(
            "tune was called within a trial; if that is because the function's module calls it "
            "when imported, put the call under `if __name__ == '__main__':`"
        )
    if not minimize and not maximize:
        raise Error("name what the function gives, as in minimize='loss' or maximize='accuracy'")
    forms, objects = _space.translate(parameters)
    task = make_task(function, list(forms), objects)
    document = _gather(dict(minimize=minimize, maximize=maximize, trials=trials, **keys), objects)
    command = [sys.executable, "-c", START_WORKER, str(Path(__file__).absolute().parent.parent)]
    own = {"parameters": forms, "command": command, "reuse": True}
    lines, origins = zip(*_lines(document | own), strict=True)
    name = str(getattr(function, "__name__", "tune")).strip("<>")

    with tempfile.TemporaryFile() as experiment, tempfile.TemporaryFile() as pickled:
        experiment.write("\n".join(lines).encode(errors="surrogateescape"))
        experiment.seek(0)
        save_task(task, _space.listed(minimize) + _space.listed(maximize), pickled)
        ending = _tuner.drive(name, experiment, pickled, open_progress(progress))
    if ending.status != 0 or not ending.folder:
        raise Error(_explain(ending, origins))
    return Experiment(ask("status", ending.folder)[0], objects)
