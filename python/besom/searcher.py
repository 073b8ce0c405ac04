"""Ask and tell: besom's searchers, for a loop of your own. See docs/ask-tell.md."""

import json
import math
import operator
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, SupportsFloat

from besom import _space
from besom._error import Error
from besom._search import Point, Scores, Search

Names = str | Sequence[str]
Result = SupportsFloat | Iterable[SupportsFloat] | Mapping[str, Any] | None

_TRIALS_MAX = 2**32 - 1


class Exhausted(Error):
    """Every point that may be suggested has been."""


class Suggestion(NamedTuple):
    number: int  # from 1
    params: dict[str, Any]


def _number(value: Any, what: str) -> float:
    try:
        if not isinstance(value, (str, bytes)):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Error(f"expected a number for {what}, but got {value!r:.60}")


class Searcher:
    """Suggests points, and learns from their results.

    The arguments mean what the keys of an experiment file do. With no objective named, it
    minimises `loss`. `earlier` holds pairs of parameters and a result, which teach and are not
    tried again. A searcher may be shared by threads, and pickled.
    """

    def __init__(
        self,
        parameters: Mapping[str, Any],
        *,
        minimize: Names = (),
        maximize: Names = (),
        search: str = "auto",
        seed: int | None = None,
        constraints: Names = (),
        let: Mapping[str, Any] | None = None,
        points: Iterable[Mapping[str, Any]] = (),
        earlier: Iterable[tuple[Mapping[str, Any], Result]] = (),
    ) -> None:
        if str(search).lower() == "pbt":
            raise Error("pbt must pause trials and copy their checkpoints; use besom.tune for it")
        forms, objects = _space.translate(parameters)
        given = {
            "minimize": _space.listed(minimize if minimize or maximize else "loss"),
            "maximize": _space.listed(maximize),
            "constraints": _space.listed(constraints),
            "let": dict(let or {}),
            "points": [_space.label_point(point, objects) for point in points],
        }
        experiment = {key: value for key, value in given.items() if value}
        experiment |= {"parameters": forms, "search": search}
        self._open(experiment if seed is None else {**experiment, "seed": seed}, objects)
        for params, result in earlier:
            self._do("teach", self._point_of(params), self._scores_of(result))

    def _open(self, experiment: dict[str, Any], objects: _space.Objects) -> None:
        try:
            text = json.dumps(experiment, indent=0, ensure_ascii=False, default=_space.plain)
        except (TypeError, ValueError):
            raise Error("a setting is not a number, text, a list or a dictionary") from None
        self._search = Search(text)
        described = self._search.description
        self.seed: int = described["seed"]
        self.objectives: tuple[str, ...] = tuple(described["objectives"])
        self._experiment = {**experiment, "seed": self.seed}
        self._objects = objects
        self._params = {param["name"]: param for param in described["parameters"]}
        self._names = tuple(self._params)
        # Those whose number in a point is not yet their value, and their choices if they have any.
        self._coded = [
            (name, [objects.get(name, {}).get(choice, choice) for choice in param["choices"]])
            for name, param in self._params.items()
            if param["type"] != "float"
        ]
        self._conditional = [name for name, param in self._params.items() if param["conditional"]]
        self._lock = threading.Lock()
        self._calls: list[tuple[Any, ...]] = []  # which would bring a new search to the same state

    def ask(self) -> Suggestion:
        """The next point to try. Several may be outstanding. Raises `Exhausted` at the end."""
        with self._lock:
            number, point = self._search.ask()
            if not number:
                raise Exhausted(
                    "no point is left to try; widen the space, or loosen its constraints"
                )
            self._calls.append(("recall", point))
        return Suggestion(number, self._params_of(point))

    def tell(self, trial: Suggestion | int, result: Result) -> None:
        """`result` is a number, one for each of `objectives`, or a dictionary that has them by
        name. None, NaN or an infinity means that the trial failed."""
        number = trial.number if isinstance(trial, Suggestion) else operator.index(trial)
        if not 0 < number <= _TRIALS_MAX:
            raise Error(f"this searcher has no trial {number}; tell it of those it gave")
        self._do("tell", number, self._scores_of(result))

    def add(self, params: Mapping[str, Any]) -> Suggestion:
        """Starts a trial at a point of your own choice. Tell its result as any other's."""
        number, point = self._do("add", self._point_of(params))
        return Suggestion(number, self._params_of(point))

    def __iter__(self) -> Iterator[Suggestion]:
        """Asks until no point is left."""
        while True:
            try:
                trial = self.ask()
            except Exhausted:
                return
            yield trial

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            return self._experiment, self._objects, list(self._calls)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        experiment, objects, calls = state
        self._open(experiment, objects)
        for call in calls:
            self._do(*call)

    def _do(self, method: str, *arguments: Any) -> Any:
        with self._lock:
            outcome = getattr(self._search, method)(*arguments)
            self._calls.append((method, *arguments))
        return outcome

    def _params_of(self, point: Point) -> dict[str, Any]:
        params: dict[str, Any] = dict(zip(self._names, point, strict=True))
        for name in self._conditional:
            if math.isnan(params[name]):
                del params[name]
        for name, choices in self._coded:
            if name in params:
                params[name] = choices[int(params[name])] if choices else int(params[name])
        return params

    def _point_of(self, params: Mapping[str, Any]) -> Point:
        for name in params:
            if name not in self._params:
                raise Error(f"there is no parameter {name!r}; use: {', '.join(self._names)}")
        return [
            self._code(name, params[name]) if name in params else math.nan for name in self._names
        ]

    def _code(self, name: str, value: Any) -> float:
        choices = self._params[name]["choices"]
        if not choices:
            return _number(value, repr(name))
        label = _space.label_of(value, self._objects.get(name, {}))
        equal = [index for index, choice in enumerate(choices) if choice == label]
        if not equal:
            raise Error(f"{value!r:.60} is not a choice of {name!r}; use one of {choices!r:.200}")
        # To Python, 1, 1.0 and True are equal.
        return float(min(equal, key=lambda index: type(choices[index]) is not type(label)))

    def _scores_of(self, result: Any) -> Scores:
        names = self.objectives
        if type(result) is float and len(names) == 1:
            return (result,)
        if result is None:
            return None
        if isinstance(result, Mapping):
            if lacking := [name for name in names if name not in result]:
                raise Error(f"the result has no {lacking[0]!r}; add it, or tell None for a failure")
            scores = [result[name] for name in names]
        else:
            is_several = isinstance(result, Iterable) and getattr(result, "ndim", 1) > 0
            scores = (
                list(result) if is_several and not isinstance(result, (str, bytes)) else [result]
            )
        if len(scores) != len(names):
            raise Error(f"expected a score for each of {', '.join(names)}, but got {len(scores)}")
        return [_number(score, repr(name)) for name, score in zip(names, scores, strict=True)]
