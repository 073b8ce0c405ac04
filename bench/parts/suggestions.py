"""What a suggestion costs, beside the fastest peers and late in a very long run."""

import json
from collections.abc import Iterator
from functools import partial

from bench import besom, peers
from bench.lab import Lab
from bench.parts.scale import MANY_TRIALS
from bench.report import Row, Target
from bench.search import ours, stopwatch
from bench.search.peers import OPTUNA_GP, RUSTUNA, Peer, run_module
from bench.search.space import box

DIMENSIONS = 10
WINDOWS = 10  # the last tenth of a run is timed, which takes in any periodic refit
PEER_WINDOW_MAX = 100
FEWEST_TRIALS = 20
# A loss that depends on the point and costs the shell nothing: the size of x0.
SLOPE_SCRIPT = "x={x0}; echo loss=${x#-}"


def our_ms(kind: str, dimensions: int, trials: int) -> float:
    with ours.searcher(kind, box(dimensions), 1, 0, trials) as ask:
        return stopwatch.milliseconds(ask, trials, trials // WINDOWS)


def timed_ms(lab: Lab, module: str, key: str, dimensions: int, trials: int) -> float:
    folder = lab.folder()
    window = min(trials // WINDOWS, PEER_WINDOW_MAX)
    run_module(module, [key, *map(str, (dimensions, trials, window))], folder)
    return float(json.loads((folder / "result.json").read_text()))


def race(lab: Lab, kind: str, peer: Peer, dimensions: int, trials: int, target: Target) -> Row:
    trials = max(lab.scaled(trials), FEWEST_TRIALS)
    runs = {kind: partial(our_ms, kind, dimensions, trials)}
    if peers.runnable_tuners():
        runs[peer.key] = partial(timed_ms, lab, "stopwatch", peer.key, dimensions, trials)
    times = lab.medians(runs)
    what = f"`{kind}`: a suggestion, {dimensions} parameters, {trials:,} trials"
    return Row(what, times[kind], "ms", peer.title, times.get(peer.key), target)


def long_run(lab: Lab) -> Iterator[Row]:
    sizes = [max(lab.scaled(MANY_TRIALS // share), FEWEST_TRIALS) for share in (100, 10, 1)]
    times = lab.medians({n: partial(our_ms, "auto", DIMENSIONS, n) for n in sizes})
    many = sizes.pop()
    what = f"`auto`: a suggestion, {DIMENSIONS} parameters, {many:,} trials"
    flat = Target("under 1.2 times", high=1.2, of_ratio=True)
    for few in sizes:
        yield Row(what, times[many], "ms", f"itself, {few:,} trials", times[few], flat)

    def rate(kind: str) -> float:
        ranges = " ".join(f"-p {p.name}={p.low}..{p.high}" for p in box(DIMENSIONS))
        search = f"--search {kind} --pass none {ranges}"
        return many / besom.run(lab.folder(), many, SLOPE_SCRIPT, search=search)

    rates = lab.medians({kind: partial(rate, kind) for kind in ("auto", "random")})
    half = Target("at least half", low=0.5, of_ratio=True)
    what = f"`auto`: trials a second, {many:,} trials"
    yield Row(what, rates["auto"], "/s", "`random`", rates["random"], half)


def measure(lab: Lab) -> Iterator[Row]:
    half = Target("at most half", high=0.5, of_ratio=True)
    for dimensions in (DIMENSIONS, 40):
        for trials in (100, 1000, 10_000):
            yield race(lab, "tpe", RUSTUNA, dimensions, trials, half)
    tenth = Target("at most a tenth", high=0.1, of_ratio=True)
    for trials in (50, 200):
        yield race(lab, "gp", OPTUNA_GP, DIMENSIONS, trials, tenth)
    yield from long_run(lab)
