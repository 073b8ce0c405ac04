"""The other tuners, at their defaults. Only their own virtual environment can import this.

An ordered choice reaches them as an integer range, since their own choices have no order.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import rustuna

from bench.search.space import Param, Point, Space
from bench.search.study import TRIALS, Ask, Tell

optuna.logging.set_verbosity(optuna.logging.ERROR)


def suggest(trial: Any, space: Space) -> Point:
    point: dict[str, float] = {}
    for p in space:
        if not p.is_active(point):
            continue
        if p.is_unordered:
            point[p.name] = trial.suggest_categorical(p.name, list(range(len(p.choices))))
        elif p.is_whole:
            point[p.name] = trial.suggest_int(p.name, p.low, p.high, log=p.log)
        else:
            point[p.name] = trial.suggest_float(p.name, p.low, p.high, log=p.log)
    return point


def study_asker(library: Any, sampler: Any, space: Space, objectives: int) -> Ask:
    study = library.create_study(sampler=sampler, directions=["minimize"] * objectives)

    def ask() -> tuple[Point, Tell]:
        trial = study.ask()
        return suggest(trial, space), partial(study.tell, trial.number)

    return ask


def like_optuna(
    library: Any, sampler: str, space: Space, objectives: int, seed: int, **options: int
) -> Ask:
    made = getattr(library.samplers, sampler)(seed=seed, **options)
    return study_asker(library, made, space, objectives)


def smac(space: Space, objectives: int, seed: int) -> Ask:
    # Imported here, since it takes seconds.
    import ConfigSpace as cs
    from smac import HyperparameterOptimizationFacade, Scenario
    from smac.runhistory import TrialValue

    def convert(p: Param) -> Any:
        if p.is_unordered:
            return cs.Categorical(p.name, list(range(len(p.choices))))
        return (cs.Integer if p.is_whole else cs.Float)(p.name, (p.low, p.high), log=p.log)

    assert objectives == 1
    configs = cs.ConfigurationSpace(seed=seed)
    configs.add(map(convert, space))
    for p in space:
        if p.when:
            configs.add(cs.InCondition(configs[p.name], configs[p.when[0]], list(p.when[1])))
    # "Deterministic" spends one trial on a point, as the other tuners do.
    folder = Path(tempfile.mkdtemp(dir="."))
    scenario = Scenario(
        configs, deterministic=True, n_trials=TRIALS, seed=seed, output_directory=folder
    )
    facade = HyperparameterOptimizationFacade(scenario, lambda config, seed: 0, logging_level=40)

    def ask() -> tuple[Point, Tell]:
        info = facade.ask()
        return dict(info.config), lambda losses: facade.tell(info, TrialValue(*losses), save=False)

    return ask


RIVALS: dict[str, Callable[..., Ask]] = {
    "optuna-tpe": partial(like_optuna, optuna, "TPESampler"),
    "optuna-gp": partial(like_optuna, optuna, "GPSampler"),
    "rustuna-tpe": partial(like_optuna, rustuna, "TPESampler"),
    "smac-forest": smac,
}
