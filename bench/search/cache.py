"""The peers' curves, which take hours to make: a file a peer and version, and a line a run."""

import hashlib
from pathlib import Path

from bench.search.problems import Task
from bench.search.study import TRIALS, Curve

FOLDER = Path(__file__).parent / "curves"


def key(task: Task, workers: int, seed: int) -> str:
    """Changes when the task's definition does."""
    digest = hashlib.sha256(repr((task.space, task.objectives, TRIALS)).encode()).hexdigest()
    return f"{task.name}/{digest[:4]}/{workers}/{seed}"


def append(path: Path, run: str, curve: Curve) -> None:
    """Keeps only the steps of the curve, as INDEX:VALUE."""
    steps = (f"{n}:{value}" for n, value in enumerate(curve) if n == 0 or value != curve[n - 1])
    with path.open("a") as file:
        file.write(f"{run} {' '.join(steps)}\n")


def load(path: Path, length: int = TRIALS) -> dict[str, Curve]:
    curves: dict[str, Curve] = {}
    for line in path.read_text().splitlines() if path.exists() else []:
        run, *steps = line.split()
        curves[run] = [0.0] * length
        for step in steps:
            index, value = step.split(":")
            curves[run][int(index) :] = [float(value)] * (length - int(index))
    return curves
