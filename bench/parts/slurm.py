"""Trials a second on a real Slurm, beside the same jobs sent with sbatch.

Slurm starts jobs only on the ticks of two timers, the main scheduler's and the backfill
scheduler's, each once a second. A client fills its slots on both if it can replace a job in the
time from one to the other, and else on one: 4 trials a second, or 2. The timers start together and
take some 15 minutes to drift through all distances, so one run tells only where they stood.
Hence many short pairs of runs, between which the timers are moved apart.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bench import besom, engines
from bench.lab import ROOT, SCRIPT, SLOTS, Lab, check_stored, timed
from bench.report import Row, Target

PAIRS = 20  # for each repeat
TRIALS = 5 * SLOTS  # the first and the last are a whole number of the timers' periods apart
STAMPED = f"date +%s.%N >>starts; {SCRIPT}"
SEARCH = "--backend slurm --search random -p x=0.0..1.0"
DIRECT = "`sbatch`, polling every 10 ms"


def direct(folder: Path, enter: Sequence[str]) -> None:
    """Like besom, it sends the next job when Slurm says that the last is gone."""
    (folder / "numbers").write_text("".join(f"{number}\n" for number in range(TRIALS)))
    each = ["sh", str(ROOT / "bench" / "slurm_direct.sh"), STAMPED]
    timed([*enter, "xargs", "-a", "numbers", "-n1", f"-P{SLOTS}", *each], folder)
    check_stored("sbatch", sum("loss=" in out.read_text() for out in folder.glob("*.out")), TRIALS)


def through_besom(folder: Path, enter: Sequence[str]) -> None:
    besom.run(folder, TRIALS, STAMPED, enter, SEARCH)


def rate(run: Callable[[Path, Sequence[str]], None], folder: Path, enter: Sequence[str]) -> float:
    """By the trials' own clocks, since the wait for the first tick is chance."""
    run(folder, enter)
    starts = sorted(map(float, (folder / "starts").read_text().split()))
    return (TRIALS - SLOTS) / (starts[-1] - starts[SLOTS - 1])


def move_timers() -> None:
    """A pause holds up the main scheduler, which counts ten naps; backfill sleeps to a deadline."""
    (controller,) = besom.processes("slurmctld")
    controller.suspend()
    time.sleep(random.uniform(0.1, 0.2))
    controller.resume()


def measure(lab: Lab) -> Iterator[Row]:
    rates: dict[object, list[float]] = {through_besom: [], direct: []}
    if os.geteuid() != 0:
        print("bench: only root can start Slurm, so that part is left out", file=sys.stderr)
        return
    # Not in the scratch folder, whose path may be too long for munge's socket.
    with tempfile.TemporaryDirectory() as home, engines.running("slurm", Path(home)) as slurm:
        enter = [*slurm.enter, "env", f"SLURM_CONF={slurm.client_conf}"]
        for pair in range(lab.scaled(PAIRS) * lab.repeats):
            move_timers()
            for run in (through_besom, direct) if pair % 2 else (direct, through_besom):
                rates[run].append(rate(run, lab.folder(), enter))
    ours, theirs = statistics.mean(rates[through_besom]), statistics.mean(rates[direct])
    gaps = [a - b for a, b in zip(rates[through_besom], rates[direct], strict=True)]
    error = statistics.stdev(gaps) / len(gaps) ** 0.5 / theirs
    what = (
        f"Trials a second on Slurm, mean of {len(gaps)} runs (ratio's standard error {error:.2f})"
    )
    target = Target("at least 0.9 times", low=0.9, of_ratio=True)
    yield Row(what, ours, "/s", DIRECT, theirs, target)
