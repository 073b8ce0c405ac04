"""An experiment's results, as the commands give them."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from besom._command import ask, stream, uncollected
from besom._error import Error
from besom._script import Params
from besom._space import Objects, restore

if TYPE_CHECKING:
    import pandas


def _pairs(values: Mapping[str, Any]) -> str:
    """A float keeps its point: to scikit-learn, 1 and 1.0 mean different things."""
    return ", ".join(
        f"{name}={value:.6}" if isinstance(value, float) else f"{name}={value!r:.60}"
        for name, value in values.items()
    )


@dataclass(slots=True, repr=False)
class Trial:
    """One trial. `json` has all that `besom trials --json` says of it."""

    json: dict[str, Any]
    _experiment: Experiment = field(compare=False)

    @property
    def id(self) -> int:
        return int(self.json["id"])

    @property
    def state(self) -> str:
        return str(self.json["state"])

    @property
    def params(self) -> Params:
        return Params(restore(self.json["params"], self._experiment._objects))

    @property
    def value(self) -> float | None:
        """Its score in the first objective."""
        return None if self.json["value"] is None else float(self.json["value"])

    @property
    def values(self) -> dict[str, float | None]:
        """Its score in each objective."""
        return self.json.get("values") or dict.fromkeys(self._experiment.objectives, self.value)

    @property
    def metrics(self) -> dict[str, float | None]:
        """The last value of each metric; None where that is not finite."""
        return dict(self.json["metrics"])

    @property
    def error(self) -> str | None:
        return self.json["error"] or None

    @property
    def checkpoint_dir(self) -> Path:
        return self._experiment.folder / "trials" / str(self.id) / "checkpoint"

    def log(self) -> str:
        """What it printed."""
        lines = ask("logs", str(self._experiment.folder), str(self.id))
        return "".join(f"{line['line']}\n" for line in lines)

    def __repr__(self) -> str:
        result = self.error or _pairs(self.values)
        return f"<Trial {self.id}, {self.state}: {result}; {_pairs(self.json['params'])}>"


class Experiment:
    """What `load` and `tune` return. Its properties are read on first use, and then kept."""

    def __init__(self, status: dict[str, Any], objects: Objects | None = None) -> None:
        self.status = status  # as from `besom status --json`
        self.name: str = status["name"]
        self.folder = Path(status["folder"])
        self.objectives: dict[str, str] = status["objectives"]
        self._objects = objects or {}

    def _ask(self, command: str, *flags: str) -> Iterator[dict[str, Any]]:
        return stream(command, *flags, str(self.folder))

    def _place_of(self, objective: str | None) -> int:
        names = list(self.objectives)
        if objective is not None and objective not in names:
            raise Error(f"{objective!r} is no objective of {self.name}; it has {', '.join(names)}")
        return 0 if objective is None else names.index(objective)

    @cached_property
    def best(self) -> Trial:
        """The best in the first objective. It is an Error if no trial has a score."""
        return Trial(self.status["best"] or next(self._ask("best")), self)

    @cached_property
    def front(self) -> list[Trial]:
        """The Pareto front; with one objective, the best alone."""
        return [Trial(each, self) for each in self._ask("best")] if self.status["best"] else []

    @cached_property
    def trials(self) -> list[Trial]:
        """All of them, in order of id."""
        with uncollected():
            return [Trial(each, self) for each in self._ask("trials")]

    def importance(self, objective: str | None = None) -> dict[str, float]:
        """Each parameter's share in the spread of an objective, by default the first."""
        name = list(self.objectives)[self._place_of(objective)]
        found = {each["objective"]: each["importance"] for each in self._ask("importance")}
        return dict(found[name])

    def curves(self, objective: str | None = None) -> dict[int, list[tuple[float, float | None]]]:
        """For each trial's id, the steps and values of an objective, by default the first."""
        key = f"curve of {objective}" if self._place_of(objective) else "curve"
        with uncollected():
            rows = self._ask("trials", "--curves")
            return {each["id"]: list(map(tuple, each[key])) for each in rows}

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each trial, by id, with the columns of `besom trials --csv`."""
        if not importlib.util.find_spec("pandas"):
            raise Error("to_pandas() needs pandas: pip install pandas")
        from besom._frame import frame_of

        with uncollected():
            return frame_of(self._ask("trials"))

    def __repr__(self) -> str:
        status = self.status
        counts = ", ".join(f"{n:,} {state}" for state, n in status["trials"].items() if n)
        lines = [f"<Experiment {self.name!r}, {status['state']}: {counts or 'no trials'}"]
        if status["best"]:
            best = self.best
            lines.append(f"  best: {_pairs(best.values)} in trial {best.id}")
            lines.append(f"  with: {_pairs(best.json['params']) or 'no parameters'}")
        return "\n".join(lines) + ">"


def load(name: str | os.PathLike[str] | None = None) -> Experiment:
    """The experiment of that name, or in that folder; by default the newest."""
    if isinstance(name, os.PathLike):
        name = os.path.abspath(name)
    return Experiment(ask("status", *([] if name is None else ["--", name]))[0])
