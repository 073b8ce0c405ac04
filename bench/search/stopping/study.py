"""One run of one tuner on one task's curves, and the record that it is judged by."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from bench.search.space import Point
from bench.search.stopping.tasks import Task
from bench.search.study import DIGITS, Curve

EPOCHS = 1500  # over all workers: about 30 whole trials


class Tuner(Protocol):
    def start(self, trial: int) -> Point:
        """Trials are numbered from 1."""

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        """Whether the trial goes on. Epochs count from 1. A loss that is not finite is the last."""

    def finish(self, trial: int, loss: float, is_whole: bool) -> None: ...


@dataclass
class Trial:
    number: int
    losses: list[float]
    epoch: int = 0


def bests(task: Task, tuner: Tuner, workers: int) -> Iterator[float]:
    """After each epoch, the best last loss of a trial that was trained to the end.

    The workers take turns to train for an epoch.
    """
    running: dict[int, Trial] = {}
    best, started = math.inf, 0
    while True:
        for worker in range(workers):
            if worker not in running:
                started += 1
                running[worker] = Trial(started, task.losses(tuner.start(started)))
            trial = running[worker]
            loss = trial.losses[trial.epoch]
            trial.epoch += 1
            goes_on = tuner.report(trial.number, trial.epoch, loss) and math.isfinite(loss)
            is_whole = trial.epoch == task.epochs and math.isfinite(loss)
            if is_whole:
                best = min(best, float(f"{loss:.{DIGITS}g}"))
            if is_whole or not goes_on:
                tuner.finish(running.pop(worker).number, loss, is_whole)
            yield best


def run(task: Task, tuner: Tuner, workers: int, epochs: int = EPOCHS) -> Curve:
    stream = bests(task, tuner, workers)
    return [next(stream) for _ in range(epochs)]
