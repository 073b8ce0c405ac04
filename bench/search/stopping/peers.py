"""The tuners that the rules are compared with, and their curves: a file a peer and first rung."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.peers import PEER_PYTHON
from bench.search import cache
from bench.search.peers import pinned, run_module
from bench.search.stopping.study import EPOCHS
from bench.search.stopping.tasks import Task
from bench.search.study import Curve

FOLDER = Path(__file__).parent / "curves"
SEEDS = 20
WORKERS = (1, 8)


def key(task: Task, workers: int, seed: int) -> str:
    """Changes when the task's definition does."""
    digest = hashlib.sha256(repr((task.space, task.epochs, EPOCHS)).encode()).hexdigest()
    return f"{task.name}/{digest[:4]}/{workers}/{seed}"


@dataclass(frozen=True)
class Peer:
    package: str
    method: str  # a function of the package's driver, with_PACKAGE.py
    title: str
    first_rung: int

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.package}-{pinned(self.package)}-{self.method}-{self.first_rung}.txt"

    def record(self, tasks: Sequence[Task], workers: int, seeds: int, folder: Path) -> None:
        """Makes the curves that are missing. It may be interrupted."""
        known = cache.load(self.path, EPOCHS)
        runs = [key(task, workers, seed) for seed in range(seeds) for task in tasks]
        if missing := [run for run in runs if run not in known]:
            print(f"bench: recording {len(missing)} runs of {self.title}", file=sys.stderr)
            arguments = [self.package, self.method, str(self.first_rung), str(self.path), *missing]
            run_module("stopping.record", arguments, folder, PEER_PYTHON)

    def curves(self, task: Task, workers: int) -> list[Curve]:
        """Those of every seed that is on record."""
        known = cache.load(self.path, EPOCHS)
        runs = (key(task, workers, seed) for seed in range(SEEDS))
        return [known[run] for run in runs if run in known]


# Each has the first rung that did best on the development list.
PEERS = [
    Peer("optuna", "hyperband", "Optuna's TPE with Hyperband", 4),
    Peer("optuna", "halving", "Optuna's TPE with successive halving", 4),
    Peer("syne-tune", "asha_cqr", "Syne Tune's ASHA with CQR", 2),
]
