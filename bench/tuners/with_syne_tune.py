"""Syne Tune's local back end."""

from pathlib import Path

from syne_tune import StoppingCriterion, Tuner
from syne_tune.backend import LocalBackend
from syne_tune.config_space import uniform
from syne_tune.experiments import load_experiment
from syne_tune.optimizer.baselines import RandomSearch

from bench.lab import SLOTS
from bench.tuners import TIME_LIMIT_S, arguments, record

# Syne Tune takes its trial from a file, and reads metrics in this form only.
REPORT = """'[tune-metric]: {"loss": 1, "st_worker_timestamp": 0}'"""


def main() -> None:
    variant, trials, script = arguments()
    Path("trial.sh").write_text(script.replace("loss=1", REPORT))
    tuner = Tuner(
        trial_backend=LocalBackend("trial.sh", binary="sh"),
        scheduler=RandomSearch({"x": uniform(0, 1)}, metrics=["loss"]),
        # It stops once either is exceeded. By default it sleeps 5 s whenever it finds every slot
        # busy, which with such short trials may be always or hardly ever.
        stop_criterion=StoppingCriterion(
            max_num_trials_completed=trials - 1, max_wallclock_time=TIME_LIMIT_S
        ),
        n_workers=SLOTS,
        **({"sleep_time": 0} if variant == "poll time 0" else {}),
    )
    record(tuner.run, lambda: len(load_experiment(tuner.name).results))


if __name__ == "__main__":
    main()
