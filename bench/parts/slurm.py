"""Trials a second on a real Slurm, beside the same jobs sent with sbatch."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import besom, engines
from bench.lab import ROOT, SCRIPT, SLOTS, Lab, check_stored, timed
from bench.report import Row, Target

TRIALS = 100
DIRECT = "`sbatch`, polling every 10 ms"


def direct(folder: Path, trials: int, enter: Sequence[str]) -> float:
    """Like besom, it sends the next job when Slurm says that the last is gone."""
    (folder / "numbers").write_text("".join(f"{number}\n" for number in range(trials)))
    each = ["sh", str(ROOT / "bench" / "slurm_direct.sh"), SCRIPT]
    seconds = timed([*enter, "xargs", "-a", "numbers", "-n1", f"-P{SLOTS}", *each], folder)
    check_stored("sbatch", sum("loss=" in out.read_text() for out in folder.glob("*.out")), trials)
    return seconds


def measure(lab: Lab) -> Iterator[Row]:
    trials = lab.scaled(TRIALS)
    search = "--backend slurm --search random -p x=0.0..1.0"
    if os.geteuid() != 0:
        print("bench: only root can start Slurm, so that part is left out", file=sys.stderr)
        return
    # Not in the scratch folder, whose path may be too long for munge's socket.
    with tempfile.TemporaryDirectory() as home, engines.running("slurm", Path(home)) as slurm:
        enter = [*slurm.enter, "env", f"SLURM_CONF={slurm.client_conf}"]
        rates = lab.medians(
            {
                "besom": lambda: trials / besom.run(lab.folder(), trials, SCRIPT, enter, search),
                DIRECT: lambda: trials / direct(lab.folder(), trials, enter),
            }
        )
    target = Target("at least 0.9 times", low=0.9, of_ratio=True)
    yield Row("Trials a second on Slurm", rates["besom"], "/s", DIRECT, rates[DIRECT], target)
