"""The plan of a cluster's machines: its time, and its price beside the optimum and beside Ray's."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import mean, median

from bench import peers
from bench.fleet import cases
from bench.lab import BUILD, ROOT, BenchError, Lab, timed
from bench.report import Row, Target

TRIALS, MACHINES = 10_000, 1000


@dataclass(frozen=True)
class Plan:
    price: float
    unserved: int
    machines: int
    ms: float


def lay_out(lab: Lab, drawn: list[cases.Case]) -> Path:
    folder = lab.folder()
    (folder / "cases.json").write_text(json.dumps(drawn))
    return folder


def plans(folder: Path) -> list[Plan]:
    timed([str(BUILD / "bench/fleet-plan"), "cases.json"], folder)
    return [Plan(**json.loads(line)) for line in (folder / "bench.log").read_text().splitlines()]


def beside(peer: str, folder: Path, ours: list[Plan]) -> tuple[list[float], int]:
    """Of the cases that the peer serves in full: our prices over its, and how many we do not."""
    variables = [*peers.NO_LOOKUPS, f"HOME={folder}", f"PYTHONPATH={ROOT}"]
    timed([*peers.SANDBOX, "env", *variables, peers.PEER_PYTHON, "-m", "bench.fleet", peer], folder)
    prices = json.loads((folder / f"{peer}.json").read_text())
    pairs = [(plan, price) for plan, price in zip(ours, prices, strict=True) if price is not None]
    ratios = [(plan.price + 1e-12) / (price + 1e-12) for plan, price in pairs if not plan.unserved]
    return ratios, len(pairs) - len(ratios)


def measure_time(lab: Lab, random: Random) -> Iterator[Row]:
    settings = {
        "1,000 machines running, and as many new as it takes": (MACHINES, cases.NO_LIMIT),
        "1,000 running, and no more allowed": (MACHINES, 0),
        "none running, and 1,000 allowed": (0, MACHINES),
    }
    for shapes in (10, 300, TRIALS):
        for setting, (running, most) in settings.items():
            drawn = [cases.large(random, TRIALS, shapes, running, most) for _ in range(5)]
            folder = lay_out(lab, drawn)
            runs = [plans(folder) for _ in range(lab.repeats)]
            ms = max(median(plan.ms for plan in same) for same in zip(*runs, strict=True))
            what = f"Slowest of 5 plans for 10,000 trials of {shapes:,} shapes, 20 types, {setting}"
            yield Row(what, ms, "ms", target=Target("under 10 ms", high=10))


def measure_optimum(folder: Path, ours: list[Plan]) -> Iterator[Row]:
    ratios, n_short = beside("optimum", folder, ours)
    yield Row("Small cases that the solver did not settle", sum(map(math.isnan, ratios)), "")
    ratios = [ratio for ratio in ratios if not math.isnan(ratio)]
    if min(ratios, default=1) < 1 - 1e-6:
        raise BenchError("a plan costs less than the optimum, so one of them is wrong")
    excess = [100 * max(round(ratio - 1, 7), 0) for ratio in ratios] or [0]
    what = f"Price above the optimum in {len(ratios):,} small cases"
    yield Row(f"{what}, mean", mean(excess), "%")
    yield Row(f"{what}, worst", max(excess), "%", target=Target("within 5%", high=5))
    yield Row("Of those, over 5% above it", sum(percent > 5 for percent in excess), "")
    yield Row("Other small cases, which only the solver serves in full", n_short, "")


def measure_ray(kind: str, folder: Path, ours: list[Plan]) -> Iterator[Row]:
    ratios, n_short = beside("with_ray", folder, ours)
    what = f"Price over Ray {peers.version('ray')}'s in {len(ratios):,} {kind} cases"
    yield Row(f"{what}, mean", mean(ratios or [1]), "times")
    yield Row(f"{what}, worst", max(ratios, default=1), "times", target=Target("1", high=1 + 1e-9))
    yield Row("Of those, dearer than Ray's", sum(ratio > 1 + 1e-9 for ratio in ratios), "")
    yield Row(f"Other {kind} cases, which only Ray serves in full", n_short, "")


def measure(lab: Lab, seed: str = "bench") -> Iterator[Row]:
    """The plan must be developed on other seeds than this one."""
    yield from measure_time(lab, Random(seed))
    if not peers.runnable_tuners():
        return
    random = Random(seed)
    folder = lay_out(lab, [cases.small(random) for _ in range(lab.scaled(1000))])
    ours = plans(folder)
    yield from measure_optimum(folder, ours)
    yield from measure_ray("small", folder, ours)
    folder = lay_out(lab, [cases.small(random, scale=15) for _ in range(lab.scaled(200))])
    yield from measure_ray("larger", folder, plans(folder))
