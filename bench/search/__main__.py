"""Compare searchers with Optuna task by task: the detail behind `./dev bench quality`."""

import argparse
import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.lab import BenchError
from bench.search import standing
from bench.search.peers import OPTUNA, PEERS
from bench.search.problems import Task
from bench.search.standing import GOALS_AT, RANKS_AT, TRIALS_MAX, Curves, Match
from bench.search.study import TRIALS
from bench.search.tasks import LISTS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench search", description=__doc__)
    add = parser.add_argument
    add("--tasks", choices=LISTS, default="development", help="which list (development)")
    add("--kinds", nargs="+", default=["auto"], metavar="KIND", help="besom's searchers (auto)")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="families, or parts of task names")
    add("--objectives", type=int, choices=(1, 2), default=1, help="of each task (1)")
    add("--workers", type=int, nargs="+", default=[1], metavar="N", help="trials at once (1)")
    add("--seeds", type=int, default=10, help="runs of each searcher on each task (10)")
    add("--record", choices=PEERS, help="instead, make this peer's missing curves")
    args = parser.parse_args()
    if min(args.seeds, *args.workers) < 1:
        parser.error("--seeds and --workers must be positive")
    args.tasks = [
        task
        for task in LISTS[args.tasks]
        if task.objectives == args.objectives
        and any(text.lower() in f"{task.family} {task.name}".lower() for text in args.only)
    ]
    if not args.tasks:
        parser.error("--only matches no task of that list")
    return args


def print_row(label: str, *cells: float | str) -> None:
    def text(cell: float | str) -> str:
        return (
            f">{TRIALS_MAX}"
            if cell == math.inf
            else cell
            if isinstance(cell, str)
            else f"{cell:.5g}"
        )

    print(f"{label:<30}", *(f"{text(cell):>11}" for cell in cells), flush=True)


def print_matches(title: str, matches: Sequence[Match]) -> None:
    """The third column shows where Optuna's own curve goes flat."""
    print_row(title, *(f"to its {n}" for n in GOALS_AT), "itself", f"at {TRIALS}", "Optuna")
    for match in matches:
        ends = [curve[TRIALS - 1] for curve in (match.ours, match.optuna)]
        itself = standing.trials_to(ends[1], match.optuna, TRIALS)
        shown = ends if match.task.objectives == 1 else [-negated for negated in ends]
        print_row(f"  {match.task.name}", *map(match.trials_needed, GOALS_AT), itself, *shown)
    for family, members in {**standing.by_family(matches), "all": matches}.items():
        print_row(f"median of {family}", *(standing.median_needed(members, n) for n in GOALS_AT))
    print()


def compare(kinds: Sequence[str], tasks: Sequence[Task], workers: int, seeds: int) -> None:
    field: dict[str, Curves] = {peer.title: peer.curves(tasks, workers) for peer in PEERS.values()}
    if not field[OPTUNA.title][tasks[0]]:
        raise BenchError(f"Optuna has no curves for this yet: run it with --record {OPTUNA.key}")
    for kind in kinds:
        matches = standing.play(kind, tasks, workers, seeds)
        print_matches(f"{kind}, {workers} at once: trials", matches)
        field[kind] = {match.task: match.curves for match in matches}
    field = {name: curves for name, curves in field.items() if curves[tasks[0]]}
    ranks = [standing.mean_ranks(field, trials) for trials in RANKS_AT]
    print_row("mean rank", *(f"at {trials}" for trials in RANKS_AT), "seeds")
    for name, curves in field.items():
        print_row(f"  {name}", *(f"{rank[name]:.2f}" for rank in ranks), len(curves[tasks[0]]))
    print()


def main() -> None:
    args = parse_arguments()
    try:
        for workers in args.workers:
            if args.record:
                with tempfile.TemporaryDirectory() as folder:
                    PEERS[args.record].record(args.tasks, workers, args.seeds, Path(folder))
            else:
                compare(args.kinds, args.tasks, workers, args.seeds)
    except BenchError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
