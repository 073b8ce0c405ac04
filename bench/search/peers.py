"""The tuners that the searchers are compared with, and their curves."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import peers
from bench.lab import BUILD, ROOT, timed
from bench.search import cache
from bench.search.problems import DATA, Task
from bench.search.study import Curve

PYTHON = str(ROOT / ".venv/search/bin/python")
ONE_THREAD = ["OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1"]


def run_module(module: str, arguments: Sequence[str], folder: Path, python: str = PYTHON) -> None:
    """Runs a module of this package in the peers' environment, off the network."""
    paths = [
        f"HOME={folder}",
        f"PYTHONPATH={ROOT}:{ROOT}/python",
        f"BESOM_LIBRARY={BUILD}/src/library/libbesom.so",
        f"BESOM_SHARED={DATA.parent.resolve()}",
    ]
    variables = [*ONE_THREAD, *peers.NO_LOOKUPS, *paths]
    driver = [python, "-m", f"bench.search.{module}", *arguments]
    timed([*peers.SANDBOX, "env", *variables, *driver], folder)


def pinned(package: str) -> str:
    """The version in pyproject.toml, so that cached curves can be read without the package."""
    return str(re.findall(rf'"{package}==([\d.]+)"', (ROOT / "pyproject.toml").read_text())[-1])


@dataclass(frozen=True)
class Peer:
    key: str  # PACKAGE-METHOD, as in rivals.RIVALS
    title: str
    seeds: int  # on the reported tasks

    @property
    def version(self) -> str:
        return pinned(self.key.partition("-")[0])

    @property
    def path(self) -> Path:
        return cache.FOLDER / f"{self.key}-{self.version}.txt"

    def record(self, tasks: Sequence[Task], workers: int, seeds: int, folder: Path) -> None:
        """Makes the curves that are missing, seed by seed so that it may be interrupted."""
        known = cache.load(self.path)
        runs = [cache.key(task, workers, seed) for seed in range(seeds) for task in tasks]
        if missing := [run for run in runs if run not in known]:
            print(f"bench: recording {len(missing)} runs of {self.title}", file=sys.stderr)
            run_module("record", [self.key, str(self.path), *missing], folder)

    def curves(self, tasks: Sequence[Task], workers: int) -> dict[Task, list[Curve]]:
        """The curves of every seed that is on record for all of the tasks."""
        known = cache.load(self.path)
        seeds = 0
        while tasks and all(cache.key(task, workers, seeds) in known for task in tasks):
            seeds += 1
        return {t: [known[cache.key(t, workers, seed)] for seed in range(seeds)] for t in tasks}


OPTUNA = Peer("optuna-tpe", "Optuna", 20)  # its default, for one objective and for two
OPTUNA_GP = Peer("optuna-gp", "Optuna's GPSampler", 10)
RUSTUNA = Peer("rustuna-tpe", "Rustuna", 20)
SMAC = Peer("smac-forest", "SMAC", 10)
PEERS = {peer.key: peer for peer in (OPTUNA, OPTUNA_GP, RUSTUNA, SMAC)}
