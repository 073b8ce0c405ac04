"""Keeps a searcher in step with an Optuna study.

A searcher needs its space in advance, and a study shows its own trial by trial. So the searcher is
made anew, and told all the results again, whenever a trial shows the space to be other than was
thought. That soon stops, and from then on a trial costs the same however many came before.
"""

import bisect
import collections
import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from besom._axes import Axis, Condition, Distribution, find_condition
from besom._search import Point, Scores, Search

_AXES_MAX = 256
_RANGES_MAX = 4  # a parameter that has had more is taken to have a new one in each trial
_SAME_PLACE = 1e-6

Values = Mapping[str, tuple[Any, Distribution]]


@dataclasses.dataclass
class Result:
    values: Values
    losses: Scores
    is_whole: bool  # it ran to its end, so it used no other parameters


@dataclasses.dataclass
class Run:
    """A trial that is running, here or elsewhere."""

    values: dict[str, tuple[Any, Distribution]]  # those that it is known to use
    ticket: int = 0  # its number to the searcher, if that knows of it
    places: dict[Axis, float] = dataclasses.field(default_factory=dict)  # as the searcher has them


class Model:
    def __init__(self, search: str, seed: int, objectives: int) -> None:
        losses = [f"loss{i}" for i in range(objectives)]
        self._settings = {"search": search, "seed": seed, "minimize": losses}
        self.runs: dict[int, Run] = {}
        self.results: dict[int, Result] = {}
        self.whole_losses: list[float] = []  # by the first objective, sorted

        self._axes: dict[str, Axis] = {}
        self._n_ranges: collections.Counter[str] = collections.Counter()
        self._imposed: set[str] = set()
        # By index, for each axis that a whole trial has lacked; None if nothing explains that.
        self._conditions: dict[int, Condition | None] = {}
        self._search: Search | None = None  # None when it is out of date

    def notice(self, name: str, distribution: Distribution) -> None:
        """A trial has used this parameter."""
        axis = self._axes.get(name)
        if axis.fits(distribution) if axis else len(self._axes) == _AXES_MAX:
            return
        if not distribution.single() and name not in self._imposed:
            self._n_ranges[name] += 1
            self._axes[name] = Axis(distribution, self._n_ranges[name] > _RANGES_MAX)
            self._search = None

    def leave_out(self, name: str) -> None:
        """Something else chooses this parameter, until a trial asks for it again."""
        self._imposed.add(name)
        if self._axes.pop(name, None):
            del self._n_ranges[name]
            self._search = None

    def start(self, number: int) -> None:
        """Has the searcher choose a trial's values, if it has any left."""
        search = self._search or self._rebuild()
        ticket, point = search.ask()
        places = dict(zip(self._axes.values(), point, strict=True))
        self.runs[number] = Run({}, ticket, places) if ticket else Run({})

    def place_for(
        self, number: int, name: str, distribution: Distribution
    ) -> tuple[Axis, float] | None:
        """What the searcher chose for a running trial, if it foresaw this parameter."""
        self._imposed.discard(name)
        self.notice(name, distribution)
        axis = self._axes.get(name)
        place = self.runs[number].places.get(axis, math.nan) if axis else math.nan
        return (axis, place) if axis and not math.isnan(place) else None

    def watch(self, number: int, values: Values) -> None:
        """A trial is running that another sampler started. New ones are to keep away from it."""
        if not self._search:
            self.runs[number] = Run(dict(values))
        elif self._is_foreseen(self._point_of(values), is_whole=True):  # else more are to come
            self.runs[number] = Run(dict(values))
            self._recall_run(self._search, self.runs[number])

    def finish(self, number: int, result: Result) -> None:
        run = self.runs.pop(number, None)
        self.results[number] = result
        if result.is_whole and result.losses:
            bisect.insort(self.whole_losses, result.losses[0])
        if not self._search:
            return
        point = self._point_of(result.values)
        if not self._is_inside(point) or not self._is_foreseen(point, result.is_whole):
            self._search = None
        elif not run or not run.ticket:
            self._recall_result(self._search, point, result)
        elif self._is_as_planned(run, point):
            self._search.tell(run.ticket, result.losses)
        else:
            self._search = None

    def _point_of(self, values: Values) -> Point:
        return [
            axis.place_of(*values[name]) if name in values else math.nan
            for name, axis in self._axes.items()
        ]

    def _is_inside(self, point: Point) -> bool:
        pairs = zip(self._axes.values(), point, strict=True)
        return not any(place < axis.first or place > axis.last for axis, place in pairs)

    def _is_foreseen(self, point: Point, is_whole: bool) -> bool:
        for index, place in enumerate(point):
            condition = self._conditions.get(index)
            if index in self._conditions and not condition:
                continue
            is_expected = not condition or condition.holds(point)
            if (is_whole and is_expected) if math.isnan(place) else not is_expected:
                return False
        return True

    def _is_as_planned(self, run: Run, point: Point) -> bool:
        for (name, axis), place in zip(self._axes.items(), point, strict=True):
            planned = run.places[axis]
            if math.isnan(place) or abs(place - planned) < _SAME_PLACE:
                continue
            # A share that was rounded to a step is still what the searcher chose.
            if axis.is_whole or name not in run.values or math.isnan(planned):
                return False
            value, distribution = run.values[name]
            if axis.value_at(planned, distribution) != value:
                return False
        return True

    def _recall_result(self, search: Search, point: Point, result: Result) -> None:
        if not all(map(math.isnan, point)):
            search.tell(search.recall(point), result.losses)

    def _recall_run(self, search: Search, run: Run) -> None:
        used = zip(self._axes.values(), self._point_of(run.values), strict=True)
        planned = run.places
        run.places = {
            axis: place if axis.first <= place <= axis.last else planned.get(axis, math.nan)
            for axis, place in used
        }
        point = list(run.places.values())
        run.ticket = 0 if all(map(math.isnan, point)) else search.recall(point)

    def _find_conditions(self, known: Sequence[tuple[Point, Result]]) -> None:
        axes = list(self._axes.values())
        self._conditions = {}
        for index in range(len(axes)):
            lacking = [point for point, its in known if its.is_whole and math.isnan(point[index])]
            if lacking:
                using = [point for point, _ in known if not math.isnan(point[index])]
                self._conditions[index] = find_condition(axes[:index], using, lacking)

    def _experiment(self) -> str:
        axes = list(self._axes.values())
        parameters = [axis.declaration() for axis in axes]
        for index, condition in self._conditions.items():
            if condition:
                parent = condition.parent
                parameters[index]["when"] = condition.text(f"p{parent}", axes[parent])
        named = {f"p{index}": parameter for index, parameter in enumerate(parameters)}
        return json.dumps({**self._settings, "parameters": named}, indent=0)

    def _rebuild(self) -> Search:
        results = [self.results[number] for number in sorted(self.results)]
        known = [(self._point_of(result.values), result) for result in results]
        self._find_conditions(known)
        search = Search(self._experiment())
        for point, result in known:
            if not self._is_inside(point):
                search.teach([min(max(place, -1e15), 1e15) for place in point], result.losses)
        for point, result in known:
            if self._is_inside(point):
                self._recall_result(search, point, result)
        for run in self.runs.values():
            self._recall_run(search, run)
        self._search = search
        return search
