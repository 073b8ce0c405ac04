"""Adds a peer's missing curves to its file. `Peer.record` starts this, off the network."""

import importlib
import sys
from pathlib import Path

from bench.search import cache
from bench.search.stopping import study
from bench.search.stopping.tasks import LISTS


def main() -> None:
    package, method, first_rung, path, *runs = sys.argv[1:]
    driver = importlib.import_module(f"bench.search.stopping.with_{package.replace('-', '_')}")
    tasks = {task.name: task for tasks in LISTS.values() for task in tasks}
    for run in runs:
        name, _, workers, seed = run.split("/")
        tuner = getattr(driver, method)(tasks[name], int(first_rung), int(seed))
        cache.append(Path(path), run, study.run(tasks[name], tuner, int(workers)))


if __name__ == "__main__":
    main()
