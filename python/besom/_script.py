"""What a training script calls. Each of these also works when besom is not running it."""

from __future__ import annotations

import json
import math
import os
import sys

from besom._error import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from pathlib import Path
    from typing import Any

TAG = "[besom] "
TRIALS_FD = "BESOM_TRIALS_FD"
NAME_BYTES_MAX = 256

current: dict[str, Any] | None = None  # the line of the trial that this worker is at
_scratch: Any = None  # the TemporaryDirectory that stands in for a trial's folder


class Params(dict[str, "Any"]):
    """A dictionary whose items are also attributes."""

    __module__ = "besom"

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no parameter {name!r} among {list(self)}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def _variable(name: str) -> str | None:
    if TRIALS_FD in os.environ and name not in os.environ:
        raise Error(
            "with `reuse`, this is known only within a trial; "
            "put the training in a loop `for params in besom.trials():`"
        )
    return os.environ.get(name)


def params(**defaults: Any) -> Params:
    """This trial's parameters, and `defaults` for those that besom does not give."""
    given = current["params"] if current else json.loads(_variable("BESOM_PARAMS") or "{}")
    return Params(defaults | given)


def checkpoint_dir() -> Path:
    """A folder that this trial keeps from attempt to attempt.

    Without besom it is an empty one that goes at exit, so that no run loads another's checkpoint.
    """
    import tempfile
    from pathlib import Path

    global _scratch
    folder = current["checkpoint_dir"] if current else _variable("BESOM_CHECKPOINT_DIR")
    if not folder:
        _scratch = _scratch or tempfile.TemporaryDirectory(prefix="besom-")
        folder = _scratch.name
    os.makedirs(folder, exist_ok=True)
    return Path(folder)


def read_trials() -> Iterator[dict[str, Any]]:
    """The lines that a worker is sent. Asking for the next ends the trial before."""
    global current
    descriptor = int(os.environ[TRIALS_FD])
    os.set_inheritable(descriptor, False)
    say("folders on demand")
    with open(descriptor, encoding="utf-8", errors="surrogateescape", closefd=False) as lines:
        for line in lines:
            if line.isspace():
                break
            current = trial = json.loads(line)
            yield trial
            current = None
            for stream in (sys.stdout, sys.stderr):
                stream.flush()


def trials(**defaults: Any) -> Iterator[Params]:
    """Gives `params(**defaults)` for each trial of a `reuse` worker, and elsewhere once."""
    for _ in read_trials() if TRIALS_FD in os.environ and not current else [None]:
        yield params(**defaults)


def _number(name: str, value: Any) -> str:
    """As JSON, which has no word for what is not finite."""
    if type(value) not in (float, int):
        try:
            if isinstance(value, (str, bytes)):
                raise TypeError
            value = float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError, RuntimeError):  # the last two from arrays and tensors
            raise Error(f"the metric {name!r} must be one number, but is {value!r:.80}") from None
    return repr(value) if math.isfinite(value) else f'"{value}"'


def _pairs(metrics: Mapping[Any, Any], path: str = "") -> Iterator[str]:
    for key, value in metrics.items():
        name = f"{path}{key}"
        if hasattr(value, "items"):
            yield from _pairs(value, f"{name}/")
        elif not name or "\0" in name or len(name.encode()) > NAME_BYTES_MAX:
            raise Error(f"{name!r:.80} cannot name a metric; use 1 to {NAME_BYTES_MAX} bytes")
        elif value is not None:
            yield f"{json.dumps(name)}: {_number(name, value)}"


def say(text: str) -> None:
    """A script may have silenced `sys.stdout`, which must not keep anything from besom."""
    is_heard = current or "BESOM_PARAMS" in os.environ or TRIALS_FD in os.environ
    stream = (is_heard and sys.__stdout__) or sys.stdout
    stream.write(f"{TAG}{text}\n")
    stream.flush()


def report(metrics: Mapping[str, Any] | None = None, /, **named: Any) -> None:
    """Tells besom of metrics: `report(epoch=3, loss=0.25)`, or `report({"val/loss": 0.25})`."""
    if metrics is not None and not hasattr(metrics, "items"):
        raise Error("a metric needs a name, as in besom.report(loss=0.25)")
    say(f"{{{', '.join(_pairs({**metrics, **named} if metrics else named))}}}")
