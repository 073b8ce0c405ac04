"""Adds a peer's missing curves to its file. `Peer.record` starts this, off the network."""

import sys
from pathlib import Path

from bench.search import cache, study
from bench.search.rivals import RIVALS
from bench.search.tasks import LISTS


def main() -> None:
    peer, path, *runs = sys.argv[1:]
    tasks = {task.name: task for tasks in LISTS.values() for task in tasks}
    for run in runs:
        name, _, workers, seed = run.split("/")
        task = tasks[name]
        ask = RIVALS[peer](task.space, task.objectives, int(seed))
        cache.append(Path(path), run, study.run(task, ask, int(workers), int(seed), study.TRIALS))


if __name__ == "__main__":
    main()
