"""The cheapest machines for a case, by an integer program over every way to fill a machine."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp

from bench.fleet.cases import Case, Shape, fits

TIME_LIMIT_S = 20


def fillings(machine: Shape, wanted: Counter[Shape]) -> list[list[int]]:
    """Those that leave room for no more. The cases' shares of GPUs divide one, so may be added."""
    shapes, most = np.array(list(wanted), dtype=float), np.array(list(wanted.values()))
    counts: NDArray[np.int64] = np.zeros((1, 0), dtype=int)
    for index, limit in enumerate(most):
        more = np.tile(np.arange(limit + 1), len(counts))
        counts = np.column_stack([counts.repeat(limit + 1, axis=0), more])
        counts = counts[(counts @ shapes[: index + 1] <= machine).all(axis=1)]
    has_room = ((counts @ shapes)[:, None] + shapes <= machine).all(axis=2) & (counts < most)
    return list(counts[~has_room.any(axis=1)].tolist())


def price(case: Case) -> float | None:
    """None if not all trials can be served, and NaN if time ran out.

    It too buys no machine with GPUs for CPU work alone.
    """
    wanted: Counter[Shape] = Counter()
    for trials, bundles in case["demands"]:
        for count, (cpus, gpus, gib) in bundles:
            wanted[cpus, gpus, gib] += trials * count
    plain = [shape for shape, _, _ in case["types"] if not shape[1]]
    may_buy_gpus = [not any(fits(each, shape) for shape in plain) for each in wanted]
    sources = [*case["types"], *((room, 0.0, 1) for room in case["rooms"])]

    # Each source's count is a variable too, since branching on those ends the search far sooner.
    columns, prices, limits = [], [], []
    for index, (shape, cost, most) in enumerate(sources):
        source = np.arange(len(sources)) == index
        columns.append([*[0] * len(wanted), *(-1 * source), cost > 0, cost * shape[1] > 0])
        prices.append(cost)
        limits.append(most)
        for filling in fillings(shape, wanted):
            if not (cost and shape[1]) or np.dot(filling, may_buy_gpus):
                columns.append([*filling, *source, 0, 0])
                prices.append(0)
                limits.append(most)
    low = [*wanted.values(), *[0] * (len(sources) + 2)]
    high = [*[np.inf] * len(wanted), *[0] * len(sources), case["most"]]
    high.append(np.dot(list(wanted.values()), may_buy_gpus))
    result = milp(
        prices,
        constraints=LinearConstraint(np.array(columns, dtype=float).T, low, high),
        bounds=Bounds(0, limits),
        integrality=1,
        options={"mip_rel_gap": 0, "presolve": False, "time_limit": TIME_LIMIT_S},
    )
    if result.status == 1:
        return float("nan")
    if result.status not in (0, 2):  # solved, or infeasible
        raise RuntimeError(result.message)
    return float(result.fun) if result.success else None
