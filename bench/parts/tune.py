"""`besom.tune` on a trivial function, beside Optuna calling it in its own process."""

import json
import sys
from collections.abc import Iterator
from functools import partial

from bench import besom, peers
from bench.lab import ROOT, SLOTS, Lab, check_stored, timed
from bench.report import Row, Target

TRIALS = 30_000
OPTUNA_TRIALS = 3000  # it starts at once, and gets no faster with more
LEARNING_TRIALS = 1000  # for both, since a searcher that learns slows as it goes


def trials_per_s(lab: Lab, tuner: str, search: str, trials: int, jobs: int) -> float:
    """For besom that includes starting the tuner and its workers. Imports count for neither."""
    folder, trials = lab.folder(), lab.scaled(trials)
    variables = [f"PYTHONPATH={ROOT}:{ROOT / 'python'}", f"BESOM={besom.BINARY}"]
    python = sys.executable if tuner == "besom" else peers.PEER_PYTHON
    driver = [python, "-m", "bench.tuners.with_a_function", tuner, search, str(trials), str(jobs)]
    timed(["env", *variables, *driver], folder)
    result = json.loads((folder / "result.json").read_text())
    check_stored(tuner, result["stored"], trials)
    return float(trials / result["seconds"])


def compare(lab: Lab, search: str, trials: int, optuna_trials: int, target: Target | None) -> Row:
    runs = {0: partial(trials_per_s, lab, "besom", search, trials, SLOTS)}
    for jobs in range(1, SLOTS + 1):
        runs[jobs] = partial(trials_per_s, lab, "optuna", search, optuna_trials, jobs)
    rates = lab.medians(runs)
    ours = rates.pop(0)
    jobs = max(rates, key=rates.__getitem__)
    what = f"Trials a second of `besom.tune`, {search} search, {lab.scaled(trials):,} trials"
    peer = (
        f"Optuna {peers.version('optuna')}, journal file, "
        f"n_jobs={jobs}, {lab.scaled(optuna_trials):,} trials"
    )
    return Row(what, ours, "/s", peer, rates[jobs], target)


def measure(lab: Lab) -> Iterator[Row]:
    target = Target("at least 10 times", low=10, of_ratio=True)
    yield compare(lab, "random", TRIALS, OPTUNA_TRIALS, target)
    yield compare(lab, "default", LEARNING_TRIALS, LEARNING_TRIALS, None)
