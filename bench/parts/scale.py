"""A very long run: its rate, its memory, and the time to query it."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from bench import besom
from bench.lab import TRIALS, Lab, timed
from bench.parts.footprint import memory_rows
from bench.report import Row, Target

MANY_TRIALS = 100_000


def measure(lab: Lab) -> Iterator[Row]:
    few, many = lab.scaled(TRIALS), lab.scaled(MANY_TRIALS)
    runs = lab.interleave(
        {
            few: lambda: besom.weigh(lab.folder(), few),
            many: lambda: besom.weigh(lab.folder(), many),
        }
    )
    yield Row(
        f"Trials a second, {many:,} trials",
        median(run.trials_per_s for run in runs[many]),
        "/s",
        f"besom, {few:,} trials",
        median(run.trials_per_s for run in runs[few]),
        Target("at least 0.9 times", low=0.9, of_ratio=True),
    )
    yield from memory_rows(runs[many], many, limit_mb=100)

    folder = runs[many][-1].folder
    queries = {name: partial(timed, [besom.BINARY, name], folder) for name in ("best", "status")}
    for name, seconds in lab.medians(queries).items():
        target = Target("under 50 ms", high=50)
        yield Row(f"`besom {name}`, {many:,} trials", seconds * 1000, "ms", target=target)
