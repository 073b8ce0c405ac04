"""What is read from the curves: trials to reach a goal, and ranks."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.search import ours, study
from bench.search.peers import OPTUNA
from bench.search.problems import Task
from bench.search.study import TRIALS, Curve

TRIALS_MAX = 2 * TRIALS  # besom runs on to here where it is behind, so that a loss has a figure
GOALS_AT = (TRIALS // 2, TRIALS)
RANKS_AT = (TRIALS // 4, *GOALS_AT)

Curves = Mapping[Task, Sequence[Curve]]  # a curve a seed


def median_curve(curves: Sequence[Curve]) -> Curve:
    return [statistics.median(values) for values in zip(*curves, strict=True)]


def trials_to(goal: float, curve: Curve, held_to: int) -> float:
    """Noise can lift a curve again, so one that is early must hold the goal up to `held_to`."""
    reached = (n + 1 for n in range(len(curve)) if max(curve[n : max(n + 1, held_to)]) <= goal)
    return next(reached, math.inf)


@dataclass(frozen=True)
class Match:
    """One of besom's searchers beside Optuna's default, on one task."""

    task: Task
    curves: Sequence[Curve]
    ours: Curve  # medians over the seeds
    optuna: Curve

    def trials_needed(self, optuna_trials: int) -> float:
        return trials_to(self.optuna[optuna_trials - 1], self.ours, optuna_trials)


def play(kind: str, tasks: Sequence[Task], workers: int, seeds: int) -> list[Match]:
    def match(task: Task, optuna: Curve, trials: int) -> Match:
        curves = []
        for seed in range(seeds):
            with ours.searcher(kind, task.space, task.objectives, seed, TRIALS) as ask:
                curves.append(study.run(task, ask, workers, seed, trials))
        return Match(task, curves, median_curve(curves), optuna)

    matches = []
    for task, curves in OPTUNA.curves(tasks, workers).items():
        first = match(task, median_curve(curves), TRIALS)
        is_behind = math.inf in map(first.trials_needed, GOALS_AT)
        matches.append(match(task, first.optuna, TRIALS_MAX) if is_behind else first)
    return matches


def median_needed(matches: Sequence[Match], optuna_trials: int) -> float:
    return statistics.median(match.trials_needed(optuna_trials) for match in matches)


def by_family(matches: Sequence[Match]) -> dict[str, list[Match]]:
    families: dict[str, list[Match]] = {}
    for match in matches:
        families.setdefault(match.task.family, []).append(match)
    return families


def mean_ranks(field: Mapping[str, Curves], trials: int) -> dict[str, float]:
    """Each tuner's rank, averaged over the tasks and over every way to pick one seed a tuner.

    So tuners may differ in their number of seeds. A tie counts half.
    """

    def chance_to_lose(own: Sequence[Curve], other: Sequence[Curve]) -> float:
        pairs = ((a[trials - 1], b[trials - 1]) for a in own for b in other)
        return statistics.fmean((a > b) + (a == b) / 2 for a, b in pairs)

    def rank(name: str, task: Task) -> float:
        others = (curves for other, curves in field.items() if other != name)
        return 1 + sum(chance_to_lose(field[name][task], curves[task]) for curves in others)

    return {name: statistics.fmean(rank(name, task) for task in field[name]) for name in field}
