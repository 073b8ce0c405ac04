"""Reused workers, torrents of reports, and how soon a stopping decision takes effect."""

import sqlite3
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from bench import besom, peers
from bench.lab import ROOT, SLOTS, BenchError, Lab, check_stored, timed
from bench.report import Row, Target

TRIALS = 30_000
TORRENT_TRIALS = 100
CURVE_POINTS = 10_000  # any more would be thinned
JUDGED_TRIALS = 400
FOLDER_LOOP = "bare loop that makes the same folders and log"


def run(folder: Path, flags: str, *command: str) -> float:
    """Returns the seconds that the whole command took."""
    flags += f" --name e --minimize loss -j {SLOTS} --search random -p x=0.0..1.0 --seed 1"
    return timed([besom.BINARY, "run", *flags.split(), "--", *command], folder)


def trials_per_s(lab: Lab, trials: int, *command: str) -> float:
    folder = lab.folder()
    seconds = run(folder, f"--reuse --trials {trials}", *command)
    check_stored("besom", besom.query(folder, "status")["trials"]["done"], trials)
    return trials / seconds


def reports_per_s(lab: Lab, worker: str) -> float:
    folder, trials = lab.folder(), lab.scaled(TORRENT_TRIALS)
    seconds = run(folder, f"--reuse --trials {trials}", worker, "serve", str(CURVE_POINTS))
    with closing(sqlite3.connect(folder / "besom-runs/e/results.db")) as store:
        (stored,) = store.execute("SELECT count(*) FROM curves").fetchone()
    check_stored("besom", stored, trials * CURVE_POINTS)
    return float(stored / seconds)


def stopping_delays_ms(lab: Lab, worker: str) -> list[float]:
    folder = lab.folder()
    flags = f"--stopping asha --trials {max(lab.scaled(JUDGED_TRIALS), 20)}"
    run(folder, flags, worker, "await-stop", "{x}")
    path = folder / "delays"
    if not path.exists():
        raise BenchError("asha stopped no trial")
    return [float(line) for line in path.read_text().splitlines()]


def measure(lab: Lab) -> Iterator[Row]:
    home = lab.folder()
    timed(["cc", "-O2", "-D_GNU_SOURCE", "-o", "worker", str(ROOT / "bench/worker.c")], home)
    worker, trials = str(home / "worker"), lab.scaled(TRIALS)
    in_sh = 'while read -r line <&"$BESOM_TRIALS_FD"; do echo loss=1; done'

    launchers: dict[str, Callable[[], float]] = {
        "C": partial(trials_per_s, lab, trials, worker, "serve", "1"),
        "sh": partial(trials_per_s, lab, trials, "sh", "-c", in_sh),
        FOLDER_LOOP: lambda: trials / peers.spawn_loop(lab, trials, command=()),
    }
    rates = lab.medians(launchers)
    reports = lab.medians({"besom": partial(reports_per_s, lab, worker)})["besom"]
    delays_ms = [ms for _ in range(lab.repeats) for ms in stopping_delays_ms(lab, worker)]
    ray = next(tuner for tuner in peers.TUNERS if tuner.variant == "reuse_actors")
    if ray in peers.runnable_tuners():
        rates |= lab.medians({ray.name: lambda: ray.run(lab.folder(), lab.scaled(ray.trials))})

    row = partial(Row, f"Trials a second with `reuse`, {trials:,} trials", rates["C"], "/s")
    yield row(FOLDER_LOOP, rates[FOLDER_LOOP], Target("at least 10,000", low=10_000))
    yield row(ray.name, rates.get(ray.name))
    yield Row("... of a worker in sh, which reads a byte at a time", rates["sh"], "/s")
    yield Row("Reports a second, stored", reports, "/s", target=Target("at least 100,000", 100_000))
    within = Target("under 10 ms", high=10)
    what = f"From a report to SIGTERM under `asha`, median of {len(delays_ms):,}"
    yield Row(what, statistics.median(delays_ms), "ms", target=within)
    slowest_ms = statistics.quantiles(delays_ms, n=100, method="inclusive")[-1]
    yield Row("... 99th percentile", slowest_ms, "ms", target=within)
