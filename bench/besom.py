"""Runs the optimised besom the way a user would, and checks that it stored every result."""

import json
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from bench.lab import BUILD, SCRIPT, SLOTS, check_stored, timed

BINARY = str(BUILD / "besom")
HELPER_NAME = "trial-keeper"
SAMPLE_INTERVAL_S = 0.5


@dataclass(frozen=True)
class Weighed:
    folder: Path
    trials_per_s: float
    peak_rss_mb: float
    helpers_pss_mb: float


def run(
    folder: Path,
    trials: int,
    script: str = SCRIPT,
    wrapper: Sequence[str] = (),
    search: str = "--search random -p x=0.0..1.0",
) -> float:
    """Returns the seconds that the whole command took."""
    flags = f"--minimize loss --trials {trials} -j {SLOTS} {search}"
    seconds = timed([*wrapper, BINARY, "run", *flags.split(), "--", "sh", "-c", script], folder)
    check_stored("besom", query(folder, "status")["trials"]["done"], trials)
    return seconds


def query(folder: Path, command: str) -> Any:
    return json.loads(subprocess.check_output([BINARY, command, "--json"], cwd=folder))


def processes(*names: str) -> list[psutil.Process]:
    """Our descendants that have one of these names."""
    ours = set(psutil.Process().children(recursive=True))
    return [p for p in psutil.process_iter(["name"]) if p in ours and p.info["name"] in names]


def helpers_pss_mb() -> float:
    try:
        return sum(float(p.memory_full_info().pss) for p in processes(HELPER_NAME)) / 1e6
    except psutil.NoSuchProcess:  # the run is ending
        return 0.0


def weigh(folder: Path, trials: int) -> Weighed:
    """Runs while watching memory."""
    # Our own wait4 would not do: a child's peak starts at the size of the Python that forked it.
    wrapper = ["time", "--format=%M", "--output=peak_kib"]
    helpers_mb = 0.0
    with ThreadPoolExecutor() as pool:
        seconds = pool.submit(run, folder, trials, wrapper=wrapper)
        while wait([seconds], SAMPLE_INTERVAL_S).not_done:
            helpers_mb = max(helpers_mb, helpers_pss_mb())
    trials_per_s = trials / seconds.result()
    peak_mb = int((folder / "peak_kib").read_text()) * 1024 / 1e6
    return Weighed(folder, trials_per_s, peak_mb, helpers_mb)
