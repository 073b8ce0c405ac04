"""What thousands of running jobs cost the tuner and its broker, against a stand-in for Slurm."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from bench import besom
from bench.lab import ROOT, BenchError, Lab, check_stored
from bench.report import Row, Target

JOBS = 5000
REPORT_S = 20  # between two reports of one job; also how long the cost is watched
PATIENCE_S = 600


def start(folder: Path, jobs: int) -> subprocess.Popen[bytes]:
    (folder / "bin").mkdir()
    (folder / "queue").touch()
    for name in ("sbatch", "scancel", "sinfo", "squeue"):
        (folder / "bin" / name).symlink_to(ROOT / "bench" / "slurm_standin.sh")
    flags = f"--backend slurm --minimize loss --trials {jobs} -j {jobs} --search random"
    with (folder / "bench.log").open("wb") as log:
        return subprocess.Popen(
            [besom.BINARY, "run", *flags.split(), "-p", "x=0.0..1.0", "--", "true"],
            cwd=folder,
            env=os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def await_trials(folder: Path, jobs: int, reports: int) -> None:
    """Until all are running, and the store has so many reports of each."""
    deadline = time.monotonic() + PATIENCE_S
    count = 0
    while count < jobs and time.monotonic() < deadline:
        time.sleep(1)
        listing = subprocess.run(
            [besom.BINARY, "trials", "--json", "--state", "running"],
            cwd=folder,
            capture_output=True,
            check=False,
        )
        count = sum(json.loads(line)["reports"] == reports for line in listing.stdout.splitlines())
    check_stored("besom", count, jobs)


def report_once(outputs: Sequence[Path], epoch: int) -> None:
    """Has each job print a line, evenly spread over REPORT_S."""
    began = time.monotonic()
    for index, path in enumerate(outputs, 1):
        with path.open("a") as output:
            print(f"epoch={epoch} loss={1 / (epoch + index):.6f} accuracy=0.9", file=output)
        time.sleep(max(0, began + REPORT_S * index / len(outputs) - time.monotonic()))


def cost(folder: Path, jobs: int) -> tuple[float, float]:
    """Megabytes, and percent of a core."""
    tuner = start(folder, jobs)
    try:
        await_trials(folder, jobs, reports=0)
        outputs = list(folder.glob("besom-runs/*/trials/*/.slurm-1/output"))
        both = besom.processes("besom", besom.HELPER_NAME)
        if len(both) != 2:
            raise BenchError(f"expected a tuner and its broker, but found {both}")
        report_once(outputs, 1)
        before, began = sum(sum(p.cpu_times()[:4]) for p in both), time.monotonic()
        report_once(outputs, 2)
        used = sum(sum(p.cpu_times()[:4]) for p in both) - before
        percent = 100 * used / (time.monotonic() - began)
        await_trials(folder, jobs, reports=2)
        return sum(p.memory_info().rss for p in both) / 1e6, percent
    finally:
        tuner.send_signal(signal.SIGINT)
        tuner.wait(PATIENCE_S)


def measure(lab: Lab) -> Iterator[Row]:
    jobs = lab.scaled(JOBS)
    megabytes, percents = zip(*(cost(lab.folder(), jobs) for _ in range(lab.repeats)), strict=True)
    what = f"Tuner and broker, {jobs:,} jobs that each report every {REPORT_S} s"
    yield Row(f"{what}: RSS", median(megabytes), "MB", target=Target("under 200 MB", high=200))
    yield Row(f"{what}: CPU", median(percents), "% of a core", target=Target("under 10%", high=10))
