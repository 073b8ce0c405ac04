"""Optuna, with a thread a slot."""

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from bench.lab import SLOTS
from bench.tuners import arguments, record, run_trial


def main() -> None:
    variant, trials, script = arguments()
    study = optuna.create_study(
        sampler=optuna.samplers.RandomSampler(),
        storage="sqlite:///study.db"
        if variant == "SQLite"
        else JournalStorage(JournalFileBackend("study.log")),
    )

    def objective(trial: optuna.Trial) -> float:
        return run_trial(script, trial.suggest_float("x", 0, 1))

    record(
        lambda: study.optimize(objective, n_trials=trials, n_jobs=SLOTS),
        lambda: len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE])),
    )


if __name__ == "__main__":
    main()
