"""How many epochs the stopping rules need to match the best peer, on the reported tasks."""

import math
import statistics
import sys
from collections.abc import Iterator

from bench.lab import Lab
from bench.parts.quality import HALF, WORKERS
from bench.report import Row, Target
from bench.search.problems import DATA
from bench.search.stopping import standing
from bench.search.stopping.peers import PEERS, SEEDS
from bench.search.stopping.study import EPOCHS
from bench.search.stopping.tasks import REPORTED

OTHER_RULES = ("asha", "median", "none")


def row(what: str, needed: float, peer: str, epochs: float, target: Target | None = None) -> Row:
    if math.isinf(needed):
        what += f"; not reached in {EPOCHS:,}"
    return Row(what, min(needed, EPOCHS), "epochs", peer, epochs, target)


def rows(workers: int, label: str, seeds: int) -> Iterator[Row]:
    goals = [standing.goal(task, workers, PEERS) for task in REPORTED]
    needed = [standing.epochs_needed(goal, "auto", seeds) for goal in goals]
    median = statistics.median(needed)
    yield row(f"`auto`, {label}: median task", median, "the best peer", EPOCHS, HALF)
    for goal, epochs in zip(goals, needed, strict=True):
        what = f"`auto`, {label}: `{goal.task.name}`, to a loss of {goal.loss:.4g}"
        yield row(what, epochs, goal.peer.title, goal.epochs)
    for rule in OTHER_RULES:
        median = statistics.median(standing.epochs_needed(goal, rule, seeds) for goal in goals)
        yield row(f"`{rule}`, {label}: median task", median, "the best peer", EPOCHS)


def measure(lab: Lab) -> Iterator[Row]:
    if not DATA.is_dir():
        print(f"bench: skipping stopping: there is no {DATA}; set BESOM_SHARED", file=sys.stderr)
        return
    for workers, label in WORKERS.items():
        for peer in PEERS:
            peer.record(REPORTED, workers, SEEDS, lab.folder())
        yield from rows(workers, label, lab.scaled(SEEDS))
