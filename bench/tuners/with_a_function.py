"""`besom.tune` and Optuna on the same trivial function. The arguments: TUNER SEARCH TRIALS JOBS."""

import sys

from bench.tuners import record


def function(x: float) -> float:
    return (x - 0.3) ** 2


def with_besom(search: str, trials: int, jobs: int) -> None:
    from besom import load, tune

    kind = "random" if search == "random" else None
    record(
        lambda: tune(
            function, {"x": "0.0..1.0"}, minimize="loss", trials=trials, parallel=jobs, search=kind
        ),
        lambda: load().status["trials"]["done"],
    )


def with_optuna(search: str, trials: int, jobs: int) -> None:
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        sampler=optuna.samplers.RandomSampler() if search == "random" else None,
        storage=JournalStorage(JournalFileBackend("study.log")),
    )
    record(
        lambda: study.optimize(
            lambda trial: function(trial.suggest_float("x", 0, 1)), n_trials=trials, n_jobs=jobs
        ),
        lambda: len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE])),
    )


if __name__ == "__main__":
    tuner, search, trials, jobs = sys.argv[1:]
    {"besom": with_besom, "optuna": with_optuna}[tuner](search, int(trials), int(jobs))
