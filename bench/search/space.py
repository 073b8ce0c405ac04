"""A search space, stated once for every tuner."""

import json
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# A value for each active parameter: the number itself for a range, else an index into the choices.
Point = Mapping[str, float]


@dataclass(frozen=True)
class Param:
    """A range, of integers if its ends are; or choices, which are ordered if they are numbers."""

    name: str
    low: float
    high: float
    log: bool = False
    choices: tuple[float | str, ...] = ()
    when: tuple[str, tuple[int, ...]] | None = None  # an earlier parameter, and its choices

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def is_unordered(self) -> bool:
        return any(isinstance(value, str) for value in self.choices)

    def is_active(self, point: Point) -> bool:
        return self.when is None or point[self.when[0]] in self.when[1]

    def draw(self, rng: random.Random) -> float:
        if self.log:
            value = math.exp(rng.uniform(math.log(self.low), math.log(self.high)))
        else:
            value = rng.uniform(self.low, self.high)
        return round(value) if self.is_whole else value


Space = tuple[Param, ...]


def choice(name: str, *choices: float | str) -> Param:
    return Param(name, 0, len(choices) - 1, choices=choices)


def box(dimensions: int) -> Space:
    return tuple(Param(f"x{i}", -5.0, 5.0) for i in range(dimensions))


def draw(space: Space, rng: random.Random) -> Point:
    point: dict[str, float] = {}
    for param in space:
        if param.is_active(point):
            point[param.name] = param.draw(rng)
    return point


def experiment_text(
    space: Space, objectives: int, kind: str, seed: int, trials: int, stopping: str = "none"
) -> str:
    """The experiment file that gives besom this space."""
    choices = {param.name: param.choices for param in space}

    def entry(param: Param) -> dict[str, str | Sequence[float | str]]:
        if param.choices:
            return {"choices": param.choices}
        keys = {"range": f"{'log:' * param.log}{param.low!r}..{param.high!r}"}
        if param.when:
            parent, indices = param.when
            keys["when"] = " or ".join(f"{parent} == '{choices[parent][i]}'" for i in indices)
        return dict(keys)

    metrics = [f"loss{i}" for i in range(objectives)]
    experiment = {
        "command": ["true"],
        "minimize": metrics if objectives > 1 else metrics[0],
        "parameters": {param.name: entry(param) for param in space},
        "search": kind,
        "stopping": stopping,
        "seed": seed,
        "budget": {"trials": trials},
    }
    return json.dumps(experiment, indent=1)
