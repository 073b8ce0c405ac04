"""Serves the trials of `besom trials --curves`, read from a file, with optuna-dashboard.

The study is in memory, which is its fastest storage.
"""

import json
import sys
from pathlib import Path

import optuna
import optuna_dashboard
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

DISTRIBUTIONS = {
    "lr": FloatDistribution(1e-5, 1e-1, log=True),
    "dropout": FloatDistribution(0.0, 0.5),
    "decay": FloatDistribution(1e-6, 1e-2, log=True),
    "layers": IntDistribution(1, 8),
    "width": IntDistribution(16, 1024, log=True),
    "act": CategoricalDistribution(["relu", "tanh", "gelu"]),
}

storage = optuna.storages.InMemoryStorage()
study = optuna.create_study(storage=storage)
for trial in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    study.add_trial(
        optuna.trial.create_trial(
            params=trial["params"],
            distributions=DISTRIBUTIONS,
            value=trial["value"],
            intermediate_values={int(step): value for step, value in trial["curve"]},
        )
    )
optuna_dashboard.run_server(storage, host="127.0.0.1", port=int(sys.argv[2]))
