"""How good a result the searchers find, on the reported tasks. Also draws build/quality.svg."""

import math
import sys
from collections.abc import Iterator, Sequence

from bench.lab import BUILD, Lab
from bench.report import Row, Target
from bench.search import picture, standing
from bench.search.peers import OPTUNA, OPTUNA_GP, RUSTUNA, SMAC, Peer
from bench.search.problems import DATA
from bench.search.standing import GOALS_AT, RANKS_AT, TRIALS_MAX, Curves, Match
from bench.search.study import TRIALS
from bench.search.tasks import REPORTED

WORKERS = {1: "1 worker", 8: "8 workers"}
SINGLE = [task for task in REPORTED if task.objectives == 1]
# A target's upper bound is left out, and these two include theirs.
HALF = Target("at most half", high=math.nextafter(0.5, 1), of_ratio=True)
NO_MORE = Target("no more", high=math.nextafter(1, 2), of_ratio=True)
FIRST = Target("first", high=1, of_ratio=True)


def trials_row(what: str, matches: Sequence[Match], goal: int, target: Target) -> Row:
    needed = standing.median_needed(matches, goal)
    if math.isinf(needed):
        what += f"; not reached in {TRIALS_MAX}"
    return Row(what, min(needed, TRIALS_MAX), "trials", OPTUNA.title, goal, target)


def trials_rows(matches: Sequence[Match], workers: str) -> Iterator[Row]:
    single = [match for match in matches if match.task in SINGLE]
    families = standing.by_family(single)
    for goal in GOALS_AT:
        what = f"`auto`, {workers}: to match {goal} trials"
        yield trials_row(f"{what}, median task", single, goal, HALF)
        _, worst = max((standing.median_needed(ms, goal), name) for name, ms in families.items())
        yield trials_row(f"{what}, worst family ({worst})", families[worst], goal, NO_MORE)
    double = [match for match in matches if match not in single]
    yield trials_row(f"`auto`, {workers}: to match the hypervolume", double, TRIALS, HALF)


def rank_row(kind: str, ours: Curves, peers: Sequence[Peer], trials: int) -> Row:
    field = {peer.title: peer.curves(SINGLE, 1) for peer in peers}
    ranks = standing.mean_ranks({kind: ours, **field}, trials)
    rank = ranks.pop(kind)
    best, *others = sorted(ranks, key=ranks.__getitem__)
    rest = "".join(f"; {name} has {ranks[name]:.2f}" for name in others)
    return Row(f"`{kind}`: mean rank at {trials} trials{rest}", rank, "", best, ranks[best], FIRST)


def curves(matches: Sequence[Match]) -> Curves:
    return {match.task: match.curves for match in matches if match.task in SINGLE}


def measure(lab: Lab) -> Iterator[Row]:
    if not DATA.is_dir():
        print(f"bench: skipping quality: there is no {DATA}; set BESOM_SHARED", file=sys.stderr)
        return
    seeds = lab.scaled(OPTUNA.seeds)
    for peer in (OPTUNA_GP, RUSTUNA, SMAC):
        peer.record(SINGLE, 1, peer.seeds, lab.folder())
    auto = {}
    for workers, label in WORKERS.items():
        OPTUNA.record(REPORTED, workers, OPTUNA.seeds, lab.folder())
        auto[label] = standing.play("auto", REPORTED, workers, seeds)
        yield from trials_rows(auto[label], label)
    (BUILD / "quality.svg").write_text(picture.draw(auto))

    for trials in RANKS_AT:
        yield rank_row("auto", curves(auto[WORKERS[1]]), (OPTUNA, OPTUNA_GP, SMAC), trials)
    yield rank_row("tpe", curves(standing.play("tpe", SINGLE, 1, seeds)), [RUSTUNA], TRIALS)
