"""Drivers for the other tuners, each doing a random search over a shell script.

`bench.peers` starts them, off the network, with the arguments VARIANT TRIALS SCRIPT.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

# For a tuner whose rate is too erratic for any one count of trials to take "some seconds".
TIME_LIMIT_S = 15


def arguments() -> tuple[str, int, str]:
    variant, trials, script = sys.argv[1:]
    return variant, int(trials), script


def run_trial(script: str, x: float) -> float:
    output = subprocess.check_output(["sh", "-c", script, f"--x={x}"], text=True)
    return float(output.removeprefix("loss="))


def record(tune: Callable[[], object], count_stored: Callable[[], int]) -> None:
    """Times the tuning alone, and leaves the outcome in result.json."""
    path = Path("result.json").resolve()
    start = time.perf_counter()
    tune()
    seconds = time.perf_counter() - start
    path.write_text(json.dumps({"seconds": seconds, "stored": count_stored()}))
