"""A sweep of a short PyTorch script, with `preload` and without."""

import subprocess
from collections.abc import Iterator
from functools import partial

from bench import besom
from bench.lab import ROOT, SLOTS, Lab, check_stored, timed
from bench.report import Row, Target
from bench.search.peers import PYTHON

TRIALS = 40
SCRIPT = str(ROOT / "bench/short_training.py")


def trials_per_s(lab: Lab, trials: int, flags: str) -> float:
    """Over the whole command, the imports included."""
    folder = lab.folder()
    flags += f" --minimize loss --trials {trials} -j {SLOTS} --search random --seed 1"
    flags += " -p lr=log:1e-4..1e-1 -p width=16..128"
    seconds = timed([besom.BINARY, "run", *flags.split(), "--", PYTHON, SCRIPT], folder)
    check_stored("besom", besom.query(folder, "status")["trials"]["done"], trials)
    return trials / seconds


def measure(lab: Lab) -> Iterator[Row]:
    trials = lab.scaled(TRIALS)
    timed([PYTHON, SCRIPT], lab.folder())  # so that neither reads PyTorch from the disk
    version = subprocess.check_output([PYTHON, "-c", "import torch; print(torch.__version__)"])
    sweep = partial(trials_per_s, lab, trials)
    rates = lab.medians({"with": partial(sweep, "--preload torch"), "without": partial(sweep, "")})
    yield Row(
        f"Trials a second with `preload`, {trials} trials, PyTorch {version.decode().strip()}",
        rates["with"],
        "/s",
        "without",
        rates["without"],
        Target("at least 5 times", low=5, of_ratio=True),
    )
