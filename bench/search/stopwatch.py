"""The time that a tuner takes over a suggestion, late in a run. Each tuner is called from Python.

As a program, which `peers.run_module` starts, it times a peer and leaves result.json.
"""

import json
import sys
import time
from pathlib import Path

from bench.search.space import box
from bench.search.study import Ask


def milliseconds(ask: Ask, trials: int, window: int) -> float:
    """The mean CPU time of ask and tell, over the last `window` trials on a shifted sphere."""
    spent_ns = []
    for _ in range(trials):
        start = time.process_time_ns()
        point, tell = ask()
        asked = time.process_time_ns()
        loss = sum((x - 1) ** 2 for x in point.values())
        scored = time.process_time_ns()
        tell((loss,))
        spent_ns.append(asked - start + time.process_time_ns() - scored)
    return sum(spent_ns[-window:]) / window / 1e6


def main() -> None:
    from bench.search.rivals import RIVALS  # only the peers' environment has what it imports

    dimensions, trials, window = map(int, sys.argv[2:])
    # A peer's cost grows with the run, so it draws at random until a window before the timed one.
    ask = RIVALS[sys.argv[1]](box(dimensions), 1, 0, n_startup_trials=trials - 2 * window)
    Path("result.json").write_text(json.dumps(milliseconds(ask, trials, window)))


if __name__ == "__main__":
    main()
