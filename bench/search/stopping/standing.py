"""How many epochs besom needs to reach what the best peer has at the end of its budget."""

import itertools
import math
import statistics
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from bench.lab import BenchError
from bench.search.standing import median_curve
from bench.search.stopping import study
from bench.search.stopping.ours import Besom
from bench.search.stopping.peers import Peer
from bench.search.stopping.study import EPOCHS
from bench.search.stopping.tasks import Task


@dataclass(frozen=True)
class Goal:
    task: Task
    workers: int
    peer: Peer
    loss: float  # the peer's median after EPOCHS
    epochs: float  # when the peer itself first had that


def epochs_to(loss: float, medians: Iterable[float]) -> float:
    """Infinite if it takes more than EPOCHS."""
    numbered = enumerate(itertools.islice(medians, EPOCHS), 1)
    return next((epochs for epochs, median in numbered if median <= loss), math.inf)


def goal(task: Task, workers: int, peers: Sequence[Peer]) -> Goal:
    """That of the peer with the best median, and of those that tie, the first to get there."""
    goals = []
    for peer in peers:
        if curve := median_curve(peer.curves(task, workers)):
            goals.append(Goal(task, workers, peer, curve[-1], epochs_to(curve[-1], curve)))
    if not goals:
        raise BenchError(f"no peer has curves for {task.name} with {workers} at once")
    return min(goals, key=lambda goal: (goal.loss, goal.epochs))


def epochs_needed(goal: Goal, rule: str, seeds: int) -> float:
    """The seeds run side by side, and no further than their median has to."""
    with ExitStack() as stack:
        tuners = [stack.enter_context(closing(Besom(goal.task, rule, s))) for s in range(seeds)]
        streams = [study.bests(goal.task, tuner, goal.workers) for tuner in tuners]
        return epochs_to(goal.loss, map(statistics.median, zip(*streams, strict=True)))
