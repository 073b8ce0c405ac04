"""Trials a second on a real Ray cluster, beside the same jobs sent to its Jobs API."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bench import besom, engines
from bench.lab import ROOT, SCRIPT, SLOTS, Lab, check_stored, timed
from bench.report import Row, Target

TRIALS = 150
ADDRESS = "http://127.0.0.1:8265"
DIRECT = "the Jobs API, polling every 100 ms"


def direct(folder: Path, trials: int, enter: Sequence[str], ray: Any) -> float:
    """Its jobs are deleted off the clock, so that they do not lengthen besom's lists."""
    program = [sys.executable, str(ROOT / "bench" / "ray_direct.py")]
    seconds = timed([*enter, *program, ADDRESS, str(trials), str(SLOTS), SCRIPT], folder)
    check_stored("the Jobs API", (folder / "bench.log").read_text().count("loss="), trials)
    for name in ray.listed():
        ray.ask(f"/api/jobs/{name}", "DELETE")
    return seconds


def measure(lab: Lab) -> Iterator[Row]:
    trials = lab.scaled(TRIALS)
    search = f"--backend ray -o address={ADDRESS} --search random -p x=0.0..1.0"
    if os.geteuid() != 0:
        print("bench: only root can start the Ray cluster, so that part is left out")
        return
    with tempfile.TemporaryDirectory() as home, engines.running("ray", Path(home)) as ray:
        enter = [*ray.enter, "env", f"RAY_AUTH_TOKEN={ray.env['RAY_AUTH_TOKEN']}"]
        direct(lab.folder(), SLOTS, enter, ray)  # a cluster's first jobs are slow
        rates = lab.medians(
            {
                "besom": lambda: trials / besom.run(lab.folder(), trials, SCRIPT, enter, search),
                DIRECT: lambda: trials / direct(lab.folder(), trials, enter, ray),
            }
        )
    target = Target("at least 0.9 times", low=0.9, of_ratio=True)
    yield Row("Trials a second on Ray", rates["besom"], "/s", DIRECT, rates[DIRECT], target)
