"""besom as a Python user calls it, on the stopwatch. Started by `peers.run_module`."""

import json
import sys
from functools import partial
from pathlib import Path

import besom.optuna
import optuna

from bench.search.rivals import study_asker
from bench.search.space import Point, Space, box
from bench.search.stopwatch import milliseconds
from bench.search.study import Ask, Tell


def searcher(space: Space) -> Ask:
    ours = besom.Searcher({p.name: f"{p.low}..{p.high}" for p in space}, search="tpe", seed=0)

    def ask() -> tuple[Point, Tell]:
        trial = ours.ask()
        return trial.params, partial(ours.tell, trial)

    return ask


def sampler(space: Space) -> Ask:
    return study_asker(optuna, besom.optuna.BesomSampler("tpe", seed=0), space, 1)


def main() -> None:
    dimensions, trials, window = map(int, sys.argv[2:])
    ask = {"searcher": searcher, "sampler": sampler}[sys.argv[1]](box(dimensions))
    Path("result.json").write_text(json.dumps(milliseconds(ask, trials, window)))


if __name__ == "__main__":
    main()
