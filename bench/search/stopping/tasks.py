"""Learning curves, in two fixed lists. Tune rules on the development list alone."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.search.problems import DATA, LCBENCH, LCBENCH_EPOCHS, surrogate
from bench.search.space import Param, Point, Space

# In the order of the tables' columns. Adam's betas crowd near 1, so their gaps to 1 are tuned.
TASKSET = (
    Param("learning_rate", 1e-8, 10.0, log=True),
    Param("beta1_gap", 1e-4, 1.0, log=True),
    Param("beta2_gap", 1e-6, 1.0, log=True),
    Param("epsilon", 1e-10, 1e3, log=True),
    Param("l1", 1e-8, 10.0, log=True),
    Param("l2", 1e-8, 10.0, log=True),
    Param("linear_decay", 1e-7, 1e-4, log=True),
    Param("exponential_decay", 1e-6, 1e-3, log=True),
)
TASKSET_EPOCHS = 51


@dataclass(frozen=True)
class Task:
    family: str
    name: str
    space: Space
    epochs: int
    losses: Callable[[Point], list[float]]  # one an epoch


def taskset(name: str) -> Task:
    """A point gets the curve of the nearest recorded run."""
    spans = np.log([param.high / param.low for param in TASKSET])

    @functools.cache
    def table() -> tuple[Any, Any]:
        rows = np.fromfile(DATA / f"taskset/{name}.f32", "<f4").astype(float)
        points, curves = np.hsplit(rows.reshape(-1, len(TASKSET) + TASKSET_EPOCHS), [len(TASKSET)])
        points[:, 1:3] = 1 - points[:, 1:3]
        return np.log(points) / spans, curves

    def losses(point: Point) -> list[float]:
        places, curves = table()
        place = np.log([point[param.name] for param in TASKSET]) / spans
        return list(curves[np.square(places - place).sum(axis=1).argmin()].tolist())

    return Task("TaskSet", name, TASKSET, TASKSET_EPOCHS, losses)


def lcbench(dataset: int) -> Task:
    def losses(point: Point) -> list[float]:
        session, encoding = surrogate("lcbench")
        values = [point[param.name] for param in LCBENCH]
        numbers = np.tile(np.array([0, *values], np.float32), (LCBENCH_EPOCHS, 1))
        numbers[:, 0] = np.arange(1, LCBENCH_EPOCHS + 1)
        code = encoding["OpenML_task_id"][str(dataset)]
        codes: Any = np.full((LCBENCH_EPOCHS, 1), code, np.int32)
        percents = session.run(None, {"x_cat": codes, "x_cont": numbers})[0][:, 1]
        return [1 - percent / 100 for percent in percents.tolist()]

    return Task("LCBench", f"lcbench_{dataset}", LCBENCH, LCBENCH_EPOCHS, losses)


REPORTED = [
    taskset("patch32_GRU128_bs128"),
    taskset("patch32_VRNN64_relu_avg_bs128"),
    lcbench(126025),
    lcbench(167104),
]
DEVELOPMENT = [
    taskset("patch32_IRNN64_relu_avg_bs128"),
    taskset("patch32_LSTM128_bs128"),
    taskset("patch32_VRNN128_tanh_bs128"),
    lcbench(126026),
    lcbench(167152),
    lcbench(167161),
    lcbench(167190),
]
LISTS = {"reported": REPORTED, "development": DEVELOPMENT}
