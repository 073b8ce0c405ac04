"""Optuna's distributions as besom's parameters, and the conditions that trials show.

A *place* is a value as the searcher has it: an index for a parameter with steps or choices, the
number itself for an integer on a log scale, and else a share of the range, from 0 to 1. So no range
is past besom's limits, and no name or choice has to be one that an experiment file allows.
"""

import dataclasses
import functools
import json
import math
from collections.abc import Sequence
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution

Distribution = Any  # of floats, of integers or of choices

_INDICES_MAX = 10**8  # beyond which a range is searched as if it had no steps
_CHOICES_MAX = 10_000
_BARRED_MAX = 200  # so many fit into an expression


def _count(distribution: Distribution) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return len(distribution.choices)
    if distribution.step is None:
        return math.inf
    steps: float = (distribution.high - distribution.low) / distribution.step
    return round(steps) + 1 if math.isfinite(steps) else steps


def _scale(distribution: Distribution) -> tuple[float, float]:
    """Where a range starts and ends. A value with a step owns half of one on either side."""
    margin = (distribution.step or 0) / 2
    low, high = distribution.low - margin, distribution.high + margin
    return (math.log(low), math.log(high)) if distribution.log else (low, high)


def _legal(distribution: Distribution, number: float) -> float:
    low, step = distribution.low, distribution.step
    if step:
        number = low + round((number - low) / step) * step
    kind = int if isinstance(distribution, IntDistribution) else float
    return kind(min(max(number, low), distribution.high))


def value_at_share(distribution: Distribution, share: float) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        count = len(distribution.choices)
        return distribution.choices[min(int(share * count), count - 1)]
    low, high = _scale(distribution)
    scaled = (1 - share) * low + share * high
    return _legal(distribution, math.exp(min(scaled, high)) if distribution.log else scaled)


def _share_of(distribution: Distribution, value: Any) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return float(distribution.to_internal_repr(value) + 0.5) / len(distribution.choices)
    low, high = _scale(distribution)
    if low == high or (distribution.log and value <= 0):
        return math.nan
    scaled = math.log(value) if distribution.log else value
    return float((scaled / 2 - low / 2) / (high / 2 - low / 2))  # halved, so as not to overflow


@dataclasses.dataclass(eq=False)
class Axis:
    """A parameter. One that `is_moving` has a new range so often that only shares compare."""

    distribution: Distribution
    is_moving: bool = False

    def __post_init__(self) -> None:
        self.has_choices = isinstance(self.distribution, CategoricalDistribution)
        count = _count(self.distribution)
        limit = _CHOICES_MAX if self.has_choices else _INDICES_MAX
        self.is_log = not self.has_choices and self.distribution.log
        is_large = count > limit or (self.is_log and self.distribution.high > limit)
        self.is_whole = not self.is_moving and not is_large
        self.first = self.distribution.low if self.is_whole and self.is_log else 0
        self.last = self.first + count - 1 if self.is_whole else 1

    @functools.cached_property
    def _ranking(self) -> list[int] | None:
        """The indices of choices that are all numbers, by size."""
        choices = self.distribution.choices
        if all(type(choice) in (int, float) and choice == choice for choice in choices):
            return sorted(range(len(choices)), key=choices.__getitem__)
        return None

    @property
    def _is_unordered(self) -> bool:
        return self.has_choices and self.is_whole and not self._ranking

    def declaration(self) -> dict[str, Any]:
        if self._is_unordered:
            return {"choices": [f"c{index}" for index in range(int(self.last) + 1)]}
        if not self.is_whole:
            return {"range": "0.0..1.0"}
        ends = f"{self.first}..{self.last}"
        return {"range": f"log:{ends}" if self.is_log else f"{ends}:1"}

    def literal(self, place: float) -> str:
        """As an expression has it."""
        return json.dumps(f"c{place:.0f}" if self._is_unordered else int(place))

    def fits(self, distribution: Distribution) -> bool:
        return self.is_moving or bool(distribution == self.distribution)

    def value_at(self, place: float, distribution: Distribution) -> Any:
        if not self.is_whole:
            return value_at_share(distribution, place)
        if self.has_choices:
            return distribution.choices[self._ranking[int(place)] if self._ranking else int(place)]
        number = place if self.is_log else distribution.low + int(place) * distribution.step
        return _legal(distribution, number)

    def place_of(self, value: Any, distribution: Distribution) -> float:
        """Of a value that was drawn from `distribution`. It may lie beyond the ends."""
        own = distribution if self.is_moving else self.distribution
        if not self.has_choices and not math.isfinite(value):
            return math.nan
        if not self.is_whole:
            return _share_of(own, value)
        if self.has_choices:
            index = own.to_internal_repr(value)
            return float(self._ranking.index(index) if self._ranking else index)
        return float(round(value if self.is_log else (value - own.low) / own.step))


@dataclasses.dataclass(frozen=True)
class Condition:
    """A parameter is used while an earlier one is in use, between two places and not barred."""

    parent: int
    above: float = -math.inf
    below: float = math.inf
    barred: frozenset[float] = frozenset()

    def holds(self, point: Sequence[float]) -> bool:
        place = point[self.parent]
        return self.above < place < self.below and place not in self.barred

    def text(self, name: str, parent: Axis) -> str:
        if self.barred:
            return f"{name} not in [{','.join(map(parent.literal, sorted(self.barred)))}]"
        bounds = {">": self.above, "<": self.below}
        return " and ".join(
            f"{name} {op} {at:.0f}" for op, at in bounds.items() if math.isfinite(at)
        )


def find_condition(
    earlier: Sequence[Axis], using: Sequence[Sequence[float]], lacking: Sequence[Sequence[float]]
) -> Condition | None:
    """What tells the points `using` a parameter from those `lacking` it, if anything does.

    A place that no point has is taken to use it, so that the searcher has a value ready there.
    """
    for parent, axis in enumerate(earlier):
        if not axis.is_whole or not using or any(math.isnan(point[parent]) for point in using):
            continue
        good = {point[parent] for point in using}
        bad = {point[parent] for point in lacking if not math.isnan(point[parent])}
        if axis.has_choices:
            if 0 < len(bad) <= _BARRED_MAX and bad.isdisjoint(good):
                return Condition(parent, barred=frozenset(bad))
            continue
        least, most = min(good), max(good)
        if bad and not any(least <= place <= most for place in bad):
            above = max((place for place in bad if place < least), default=-math.inf)
            below = min((place for place in bad if place > most), default=math.inf)
            return Condition(parent, above, below)
    return None
