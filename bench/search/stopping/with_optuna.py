"""Optuna's TPE with one of its pruners. All but the first rung and the length are defaults."""

import math
from typing import Any

import optuna

from bench.search.space import Point
from bench.search.stopping.tasks import Task

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Pruned:
    def __init__(self, task: Task, pruner: Any, seed: int) -> None:
        self.space = task.space
        sampler = optuna.samplers.TPESampler(seed=seed)
        # Hyperband deals trials to its brackets by the study's name.
        self.study = optuna.create_study(sampler=sampler, pruner=pruner, study_name=str(seed))
        self.trials: dict[int, Any] = {}

    def start(self, trial: int) -> Point:
        asked = self.trials[trial] = self.study.ask()
        return {
            p.name: (asked.suggest_int if p.is_whole else asked.suggest_float)(
                p.name, p.low, p.high, log=p.log
            )
            for p in self.space
        }

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        self.trials[trial].report(loss if math.isfinite(loss) else math.nan, epoch)
        return not self.trials[trial].should_prune()

    def finish(self, trial: int, loss: float, is_whole: bool) -> None:
        """A diverged trial is pruned, since TPE learns nothing from one that failed."""
        if is_whole:
            self.study.tell(self.trials.pop(trial), loss)
        else:
            self.study.tell(self.trials.pop(trial), state=optuna.trial.TrialState.PRUNED)


def hyperband(task: Task, first_rung: int, seed: int) -> Pruned:
    return Pruned(task, optuna.pruners.HyperbandPruner(first_rung, task.epochs), seed)


def halving(task: Task, first_rung: int, seed: int) -> Pruned:
    return Pruned(task, optuna.pruners.SuccessiveHalvingPruner(first_rung), seed)
