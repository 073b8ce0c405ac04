"""What besom itself takes: memory when busy, and CPU when its trials are silent."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench import besom
from bench.lab import SCRIPT, SLOTS, TRIALS, BenchError, Lab
from bench.report import Row, Target

SETTLE_S = 1
WATCH_S = 5  # the kernel counts CPU time in 10 ms ticks, so this resolves 0.2%


def memory_rows(runs: Sequence[besom.Weighed], trials: int, limit_mb: int) -> Iterator[Row]:
    yield Row(
        f"Tuner's peak RSS, {trials:,} trials",
        median(run.peak_rss_mb for run in runs),
        "MB",
        target=Target(f"under {limit_mb} MB", high=limit_mb),
    )
    helpers_mb = median(run.helpers_pss_mb for run in runs)
    if helpers_mb > 0:  # else the runs were over before the first sample
        yield Row(f"Its helper processes' PSS, {trials:,} trials", helpers_mb, "MB")


def cpu_seconds() -> float:
    processes = besom.processes("besom", besom.HELPER_NAME)
    if not processes:
        raise BenchError("besom ended while its trials should have been sleeping")
    return sum(p.cpu_times().user + p.cpu_times().system for p in processes)


def idle_cpu_percent(lab: Lab) -> float:
    with ThreadPoolExecutor() as pool:
        script = f"sleep {WATCH_S + 2 * SETTLE_S}; {SCRIPT}"
        run = pool.submit(besom.run, lab.folder(), SLOTS, script)
        time.sleep(SETTLE_S)
        before = cpu_seconds()
        time.sleep(WATCH_S)
        used = cpu_seconds() - before
        run.result()
    return 100 * used / WATCH_S


def measure(lab: Lab) -> Iterator[Row]:
    trials = lab.scaled(TRIALS)
    runs = [besom.weigh(lab.folder(), trials) for _ in range(lab.repeats)]
    yield from memory_rows(runs, trials, limit_mb=25)
    yield Row(
        "CPU while trials are silent, with helpers",
        median(idle_cpu_percent(lab) for _ in range(lab.repeats)),
        "% of a core",
        target=Target("under 0.5%", high=0.5),
    )
