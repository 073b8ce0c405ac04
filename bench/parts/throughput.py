"""Trials a second, when a trial does next to nothing."""

from collections.abc import Callable, Iterator
from functools import partial

from bench import besom, peers
from bench.lab import SLOTS, TRIALS, Lab
from bench.report import Row, Target

XARGS = f"`xargs -P{SLOTS}`"
SPAWN_LOOP = "bare spawn loop, same folders and log"


def measure(lab: Lab) -> Iterator[Row]:
    trials = lab.scaled(TRIALS)

    def tuner_rate(tuner: peers.Tuner) -> float:
        return tuner.run(lab.folder(), lab.scaled(tuner.trials))

    launchers: dict[str, Callable[[], float]] = {
        "besom": lambda: trials / besom.run(lab.folder(), trials),
        XARGS: lambda: trials / peers.xargs(lab.folder(), trials),
        SPAWN_LOOP: lambda: trials / peers.spawn_loop(lab, trials),
    }
    tuners = {tuner.name: partial(tuner_rate, tuner) for tuner in peers.runnable_tuners()}
    # The tuners go last, as they delete files, which slows whoever makes files next.
    rates = lab.medians(launchers) | lab.medians(tuners)

    row = partial(Row, f"Trials a second, {trials:,} trials", rates["besom"], "/s")
    yield row(XARGS, rates[XARGS], Target("at least 1 times", low=1, of_ratio=True))
    yield row(SPAWN_LOOP, rates[SPAWN_LOOP])
    for tuner in peers.TUNERS:
        yield row(tuner.name, rates.get(tuner.name))
    best = max((rates[name] for name in tuners), default=None)
    yield row("the best of those tuners", best, Target("at least 3 times", low=3, of_ratio=True))
