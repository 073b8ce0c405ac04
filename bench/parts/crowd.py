"""What thousands of running jobs cost the tuner and its broker, against stand-ins for engines."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from bench import besom, kubernetes_standin
from bench.lab import ROOT, BenchError, Lab, check_stored
from bench.report import Row, Target

JOBS = 5000
REPORT_S = 20  # between two reports of one job; also how long the cost is watched
PATIENCE_S = 600


@dataclass(frozen=True)
class StandIn:
    flags: str
    env: dict[str, str]
    printers: Callable[[], list[Callable[[str], None]]]  # each has one job print a line


def append(path: Path, line: str) -> None:
    with path.open("a") as output:
        print(line, file=output)


@contextmanager
def slurm(folder: Path) -> Iterator[StandIn]:
    (folder / "bin").mkdir()
    (folder / "queue").touch()
    for name in ("sbatch", "scancel", "sinfo", "squeue"):
        (folder / "bin" / name).symlink_to(ROOT / "bench" / "slurm_standin.sh")
    outputs = "besom-runs/*/trials/*/.slurm-1/output"
    yield StandIn(
        "--backend slurm",
        {"PATH": f"{folder}/bin:{os.environ['PATH']}"},
        lambda: [partial(append, path) for path in folder.glob(outputs)],
    )


@contextmanager
def kubernetes(folder: Path) -> Iterator[StandIn]:
    with kubernetes_standin.serving(folder / "kubeconfig") as server:
        yield StandIn(
            "--backend kubernetes --image none",
            {"KUBECONFIG": str(folder / "kubeconfig")},
            lambda: [partial(server.print_line, name) for name in server.pods],
        )


ENGINES: dict[str, Callable[[Path], AbstractContextManager[StandIn]]] = {
    "Slurm": slurm,
    "Kubernetes": kubernetes,
}


def start(folder: Path, jobs: int, engine: StandIn) -> subprocess.Popen[bytes]:
    flags = f"{engine.flags} --minimize loss --trials {jobs} -j {jobs} --search random"
    with (folder / "bench.log").open("wb") as log:
        return subprocess.Popen(
            [besom.BINARY, "run", *flags.split(), "-p", "x=0.0..1.0", "--", "true"],
            cwd=folder,
            env=os.environ | engine.env,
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


def report_once(printers: list[Callable[[str], None]], epoch: int) -> None:
    """Has each job print a line, evenly spread over REPORT_S."""
    began = time.monotonic()
    for index, print_line in enumerate(printers, 1):
        print_line(f"epoch={epoch} loss={1 / (epoch + index):.6f} accuracy=0.9")
        time.sleep(max(0, began + REPORT_S * index / len(printers) - time.monotonic()))


def cost(folder: Path, jobs: int, engine: StandIn) -> tuple[float, float]:
    """Megabytes, and percent of a core."""
    tuner = start(folder, jobs, engine)
    try:
        await_trials(folder, jobs, reports=0)
        printers = engine.printers()
        both = besom.processes("besom", besom.HELPER_NAME)
        if len(both) != 2:
            raise BenchError(f"expected a tuner and its broker, but found {both}")
        report_once(printers, 1)
        before, began = sum(sum(p.cpu_times()[:4]) for p in both), time.monotonic()
        report_once(printers, 2)
        used = sum(sum(p.cpu_times()[:4]) for p in both) - before
        percent = 100 * used / (time.monotonic() - began)
        await_trials(folder, jobs, reports=2)
        return sum(p.memory_info().rss for p in both) / 1e6, percent
    finally:
        tuner.send_signal(signal.SIGINT)
        tuner.wait(PATIENCE_S)


def measure(lab: Lab) -> Iterator[Row]:
    jobs = lab.scaled(JOBS)
    for name, standing_in in ENGINES.items():
        costs = []
        for folder in (lab.folder() for _ in range(lab.repeats)):
            with standing_in(folder) as engine:
                costs.append(cost(folder, jobs, engine))
        megabytes, percent = map(median, zip(*costs, strict=True))
        what = f"Tuner and broker, {jobs:,} jobs on {name} that each report every {REPORT_S} s"
        yield Row(f"{what}: RSS", megabytes, "MB", target=Target("under 200 MB", high=200))
        yield Row(f"{what}: CPU", percent, "% of a core", target=Target("under 10%", high=10))
