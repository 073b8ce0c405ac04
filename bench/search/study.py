"""One run of one tuner on one task, and the curve that it is judged by."""

import functools
import random
import statistics
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Protocol

from bench.search import space
from bench.search.problems import Losses, Task
from bench.search.space import Point

TRIALS = 100
DIGITS = 6  # of a curve's values: few enough to store, and the same for all so that ties stay ties
REFERENCE_POINTS = 256

Curve = list[float]  # the standing after each finished trial; lower is better
Tell = Callable[[Losses], object]


class Ask(Protocol):
    """A tuner: each call starts a trial, and gives its point and the way to finish it."""

    def __call__(self) -> tuple[Point, Tell]: ...


def results(task: Task, ask: Ask, workers: int, seed: int) -> Iterator[tuple[Losses, Losses]]:
    """Yields what each trial showed, and its mean over the training seeds, as trials finish.

    `workers` trials are always running. Which of them ends next depends only on the seed.
    """
    order, noise = random.Random(f"order {seed}"), random.Random(f"noise {seed}")
    running: list[tuple[Point, Tell]] = []
    while True:
        running += (ask() for _ in range(workers - len(running)))
        point, tell = running.pop(order.randrange(workers))
        outcomes = task.outcomes(point)
        shown = outcomes[int(noise.random() * len(outcomes))]
        tell(shown)
        yield shown, tuple(map(statistics.fmean, zip(*outcomes, strict=True)))


@functools.cache
def frame(task: Task) -> tuple[Losses, Losses]:
    """The best and the median of each objective over a fixed sample of random points."""
    rng = random.Random(0)
    sample = [task.outcomes(space.draw(task.space, rng))[0] for _ in range(REFERENCE_POINTS)]
    columns = list(zip(*sample, strict=True))
    return tuple(map(min, columns)), tuple(map(statistics.median, columns))


def hypervolume(task: Task, points: list[Losses]) -> float:
    """The area that the points dominate, up to the frame's medians, in units of the frame."""
    (left, bottom), (right, top) = frame(task)
    area, ceiling = 0.0, top
    for x, y in sorted(points):
        if x < right and y < ceiling:
            area += (right - x) * (ceiling - y)
            ceiling = y
    return area / ((right - left) * (top - bottom))


def run(task: Task, ask: Ask, workers: int, seed: int, trials: int) -> Curve:
    """With one objective, the true loss of the trial that looks best; with two, -hypervolume."""
    stream = results(task, ask, workers, seed)
    finished = [next(stream) for _ in range(trials)]
    if task.objectives == 1:
        leaders: Iterator[tuple[Losses, Losses]] = accumulate(
            finished, lambda best, new: new if new[0] < best[0] else best
        )
        curve = [true[0] for _, true in leaders]
    else:
        points = [true for _, true in finished]
        curve = [-hypervolume(task, points[: n + 1]) for n in range(trials)]
    return [float(f"{value:.{DIGITS}g}") for value in curve]
