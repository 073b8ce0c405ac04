"""Syne Tune's ASHA with CQR, driven as its Tuner drives it, with no delay in polling."""

import logging
import math
from typing import Any

import numpy as np
from syne_tune import config_space
from syne_tune.backend.trial_status import Trial
from syne_tune.optimizer.baselines import ASHACQR
from syne_tune.optimizer.scheduler import SchedulerDecision
from syne_tune.optimizer.schedulers.searchers.conformal.surrogate import (
    quantile_regression_model,
    surrogate_model,
)

from bench.search.space import Param, Point
from bench.search.stopping import boosting
from bench.search.stopping.tasks import Task


def draw_candidates(model: Any, n_candidates: int) -> None:
    """The same distribution as its own, drawn a column at a time."""
    columns = {
        name: domain.sample(size=n_candidates, random_state=model.random_state)
        for name, domain in model.config_space.items()
    }
    rows = zip(*columns.values(), strict=True)
    model.config_candidates = [dict(zip(columns, row, strict=True)) for row in rows]
    model.df_candidates = model._configs_to_df(columns)


logging.getLogger("syne_tune").setLevel(logging.ERROR)
boosting.check()
quantile_regression_model.GradientBoostingRegressor = boosting.QuantileBoosting
surrogate_model.SurrogateModel._update_candidates = draw_candidates


def domain(param: Param) -> Any:
    if param.is_whole:
        kind = config_space.lograndint if param.log else config_space.randint
    else:
        kind = config_space.loguniform if param.log else config_space.uniform
    return kind(param.low, param.high)


class AshaCqr:
    def __init__(self, task: Task, first_rung: int, seed: int) -> None:
        np.random.seed(seed)  # its models draw from the global generator
        space = {param.name: domain(param) for param in task.space}
        self.scheduler = ASHACQR(
            space, "loss", "epoch", task.epochs, random_seed=seed, grace_period=first_rung
        )
        self.trials: dict[int, Any] = {}
        self.worst = 0.0

    def start(self, trial: int) -> Point:
        point: Point = self.scheduler.suggest().config
        self.trials[trial] = Trial(trial, point, None)
        self.scheduler.on_trial_add(self.trials[trial])
        return point

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        """Its models take no NaN, so the worst loss so far stands in for one."""
        if math.isfinite(loss):
            self.worst = max(self.worst, loss)
        result = {"epoch": epoch, "loss": loss if math.isfinite(loss) else self.worst}
        decision = self.scheduler.on_trial_result(self.trials[trial], result)
        return bool(decision == SchedulerDecision.CONTINUE)

    def finish(self, trial: int, loss: float, is_whole: bool) -> None:
        """The scheduler itself stops a trial at its last epoch, so all end alike."""
        self.scheduler.on_trial_remove(self.trials.pop(trial))


def asha_cqr(task: Task, first_rung: int, seed: int) -> AshaCqr:
    return AshaCqr(task, first_rung, seed)
