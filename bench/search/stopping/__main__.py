"""Compare stopping rules with the peers task by task: the detail behind `./dev bench stopping`."""

import argparse
import dataclasses
import statistics
import sys
import tempfile
from pathlib import Path

from bench.lab import BenchError
from bench.search.stopping import standing
from bench.search.stopping.peers import PEERS, SEEDS, WORKERS
from bench.search.stopping.tasks import LISTS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench rules", description=__doc__)
    add = parser.add_argument
    add("--tasks", choices=LISTS, default="development", help="which list (development)")
    add("--rules", nargs="+", default=["auto"], metavar="RULE", help="besom's rules (auto)")
    add("--workers", type=int, nargs="+", default=WORKERS, metavar="N", help="trials at once (1 8)")
    add("--seeds", type=int, default=SEEDS, help=f"runs of each rule on each task ({SEEDS})")
    add("--record", choices=[peer.method for peer in PEERS], help="instead, run this peer")
    add("--first-rung", type=int, metavar="EPOCH", help="for the peers, in place of their own")
    args = parser.parse_args()
    if min(args.seeds, *args.workers) < 1:
        parser.error("--seeds and --workers must be positive")
    args.peers = [dataclasses.replace(p, first_rung=args.first_rung or p.first_rung) for p in PEERS]
    return args


def compare(args: argparse.Namespace, workers: int) -> None:
    def show(label: str, *cells: float | str) -> None:
        print(f"{label:<30}", *(f"{cell:>10}" for cell in cells), flush=True)

    show(f"{workers} at once: epochs", "best peer", "its loss", "itself", *args.rules)
    rows = []
    for task in LISTS[args.tasks]:
        goal = standing.goal(task, workers, args.peers)
        rows.append(
            [goal.epochs, *(standing.epochs_needed(goal, r, args.seeds) for r in args.rules)]
        )
        show(task.name, goal.peer.method, f"{goal.loss:.4g}", *rows[-1])
    show("median", "", "", *map(statistics.median, zip(*rows, strict=True)))


def record(args: argparse.Namespace, workers: int) -> None:
    peer = next(peer for peer in args.peers if peer.method == args.record)
    with tempfile.TemporaryDirectory() as folder:
        peer.record(LISTS[args.tasks], workers, args.seeds, Path(folder))


def main() -> None:
    args = parse_arguments()
    try:
        for workers in args.workers:
            (record if args.record else compare)(args, workers)
    except BenchError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
