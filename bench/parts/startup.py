"""The time from typing the command to the start of the first trial."""

import shlex
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import besom, peers
from bench.lab import SCRIPT, SLOTS, Lab
from bench.report import Row, Target


def first_trial_ms(lab: Lab, run: Callable[[Path, int, str], float]) -> float:
    folder = lab.folder()
    stamps = folder / "stamps"
    start_ns = time.time_ns()
    run(folder, SLOTS, f"date +%s%N >>{shlex.quote(str(stamps))}; {SCRIPT}")
    return (min(map(int, stamps.read_text().split())) - start_ns) / 1e6


def measure(lab: Lab) -> Iterator[Row]:
    runs: dict[str, Callable[[Path, int, str], float]] = {"besom": besom.run, "xargs": peers.xargs}
    # One variant of each is enough: they start alike.
    tuners = {tuner.package: tuner for tuner in peers.TUNERS}.values()
    runs |= {tuner.name: tuner.run for tuner in tuners if tuner in peers.runnable_tuners()}
    times = lab.medians({name: partial(first_trial_ms, lab, run) for name, run in runs.items()})

    row = partial(Row, "From the command to the first trial", times["besom"], "ms")
    yield row("`xargs`", times["xargs"], Target("under 30 ms", high=30))
    for tuner in tuners:
        yield row(tuner.name, times.get(tuner.name))
