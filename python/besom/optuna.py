"""besom's searchers as a sampler for Optuna.

study = optuna.create_study(sampler=besom.optuna.BesomSampler())
"""

import json
import math
import os
import random
import threading
from collections.abc import Sequence
from typing import Any, Literal

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from besom._axes import value_at_share
from besom._error import Error
from besom._search import Scores, Search
from besom._study import Model, Result, Values

Kind = Literal["auto", "gp", "tpe", "cmaes", "sobol", "random"]


def _values(trial: FrozenTrial) -> Values:
    # Copied first, since another thread may be adding to a trial that is running.
    params, distributions = dict(trial.params), dict(trial.distributions)
    return {name: (params[name], its) for name, its in distributions.items() if name in params}


class _Follower:
    """Tells a model what becomes of the trials of one study."""

    def __init__(self, study: Study, search: Kind, seed: int | None) -> None:
        self.name = study.study_name
        self.process = os.getpid()
        # Drawn only now, or copies of one sampler in several processes would suggest the same.
        self.seed = random.SystemRandom().getrandbits(32) if seed is None else seed
        self.signs = [-1 if way == StudyDirection.MAXIMIZE else 1 for way in study.directions]
        self.model = Model(search, self.seed, len(self.signs))
        self.own: set[int] = set()  # running trials that have asked for a value
        self.unfinished: set[int] = set()
        self.n_seen = 0

    def start(self, study: Study, number: int) -> None:
        # While each trial follows the last, `finish` has heard of them all.
        if number == self.n_seen and not self.unfinished:
            self.n_seen += 1
        else:
            self.catch_up(study, number)
        self.model.start(number)
        self.own.add(number)
        self.unfinished.add(number)

    def catch_up(self, study: Study, starting: int) -> None:
        # Not the study's own method: under Hyperband that gives only one bracket's trials.
        trials = Study.get_trials(study, deepcopy=False)
        self.unfinished.update(range(self.n_seen, len(trials)))
        self.n_seen = len(trials)
        for number in sorted(self.unfinished - {starting}):
            trial = trials[number]
            if trial.state.is_finished():
                self.finish(trial, trial.state, trial.values)
            elif trial.params and number not in self.model.runs:
                self.model.watch(number, _values(trial))

    def finish(self, trial: FrozenTrial, state: TrialState, scores: Sequence[float] | None) -> None:
        values = _values(trial)
        run = self.model.runs[trial.number] if trial.number in self.own else None
        for name, (_, distribution) in values.items():
            if run and name in run.values:
                continue
            if not run or name in trial.system_attrs.get("fixed_params", ()):
                self.model.notice(name, distribution)
            elif not distribution.single():  # by a sampler around this one
                self.model.leave_out(name)
        result = Result(values, self.losses(trial, state, scores), state == TrialState.COMPLETE)
        self.model.finish(trial.number, result)
        self.own.discard(trial.number)
        self.unfinished.discard(trial.number)

    def losses(self, trial: FrozenTrial, state: TrialState, scores: Scores) -> Scores:
        breaks_constraint = any(excess > 0 for excess in getattr(trial, "constraints", {}).values())
        if state == TrialState.PRUNED and trial.last_step is not None:
            scores = [trial.intermediate_values[trial.last_step]]
        if state == TrialState.FAIL or breaks_constraint or len(scores or ()) != len(self.signs):
            return None
        losses = [sign * score for sign, score in zip(self.signs, scores or (), strict=True)]
        if not all(map(math.isfinite, losses)):
            return None
        if state == TrialState.PRUNED and (whole := self.model.whole_losses):
            # What it reported early may be on another scale, and must not pass for a good result.
            losses[0] = max(losses[0], whole[len(whole) // 2])
        return losses


class BesomSampler(BaseSampler):  # type: ignore[misc]
    """Chooses a study's parameters with one of besom's searchers. See docs/ask-tell.md."""

    def __init__(self, search: Kind = "auto", *, seed: int | None = None) -> None:
        if str(search).lower() in ("grid", "pbt"):
            raise Error(f"'{search}' cannot follow an Optuna study; use auto, gp, tpe or cmaes")
        seeding = {} if seed is None else {"seed": seed}
        settings = json.dumps({"search": search, "minimize": "loss", **seeding}, default=int)
        self._search = search
        checked: int = Search(settings).description["seed"]
        self._seed = None if seed is None else checked
        self._lock = threading.Lock()
        self._follower: _Follower | None = None

    def __getstate__(self) -> tuple[Kind, int | None]:
        """All else is read again from the study."""
        return self._search, self._seed

    def __setstate__(self, state: tuple[Kind, int | None]) -> None:
        BesomSampler.__init__(self, state[0], seed=state[1])

    # A trial's values are chosen together all the same, when it asks for its first.
    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        number = trial.number
        with self._lock:
            follower = self._follower
            if (
                not follower
                or follower.name != study.study_name
                or follower.process != os.getpid()
                or number in follower.model.results
            ):
                follower = self._follower = _Follower(study, self._search, self._seed)
            if number not in follower.own:
                follower.start(study, number)
            if chosen := follower.model.place_for(number, param_name, param_distribution):
                value = chosen[0].value_at(chosen[1], param_distribution)
            else:
                share = random.Random(f"{follower.seed} {number} {param_name!a}").random()
                value = value_at_share(param_distribution, share)
            follower.model.runs[number].values[param_name] = value, param_distribution
            return value

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        with self._lock:
            follower = self._follower
            if follower and follower.name == study.study_name and trial.number in follower.own:
                follower.finish(trial, state, values)
