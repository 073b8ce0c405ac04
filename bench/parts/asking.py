"""Ask and tell from Python: `besom.Searcher` beside Rustuna, and the sampler beside Optuna's."""

from collections.abc import Iterator
from functools import partial

from bench import peers
from bench.lab import Lab
from bench.parts.suggestions import DIMENSIONS, FEWEST_TRIALS, timed_ms
from bench.report import Row, Target
from bench.search.peers import OPTUNA, RUSTUNA, Peer

TITLES = {"searcher": "`besom.Searcher`", "sampler": "`BesomSampler`"}


def race(lab: Lab, ours: str, peer: Peer, trials: int, target: Target | None) -> Row:
    trials = max(lab.scaled(trials), FEWEST_TRIALS)
    runs = {
        key: partial(timed_ms, lab, module, key, DIMENSIONS, trials)
        for module, key in (("from_python", ours), ("stopwatch", peer.key))
    }
    rates = {key: 1000 / ms for key, ms in lab.medians(runs).items()}
    what = f"{TITLES[ours]}, `tpe`: asks and tells, {DIMENSIONS} parameters, {trials:,} trials"
    return Row(what, rates[ours], "/s", f"{peer.title}'s TPESampler", rates[peer.key], target)


def measure(lab: Lab) -> Iterator[Row]:
    if not peers.runnable_tuners():
        return
    twice = Target("at least twice", low=2, of_ratio=True)
    for trials in (100, 1000, 10_000):
        yield race(lab, "searcher", RUSTUNA, trials, twice)
    for trials in (100, 10_000):
        yield race(lab, "sampler", OPTUNA, trials, None)
