"""The functions that are tuned: tables of real training runs, surrogates of them, and BBOB."""

import functools
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cocoex
import numpy as np
import onnxruntime

from bench.lab import ROOT
from bench.search.space import Param, Point, Space, box, choice

DATA = Path(os.environ.get("BESOM_SHARED", ROOT.parent / "shared")) / "data"

Losses = tuple[float, ...]  # one an objective; lower is better


@dataclass(frozen=True)
class Task:
    family: str
    name: str
    space: Space
    outcomes: Callable[[Point], list[Losses]]  # one for each training seed that is on record
    objectives: int = 1


HPOBENCH = (
    choice("alpha", *(10 ** (-8 + 8 * i / 9) for i in range(10))),
    choice("batch_size", 4, 6, 10, 16, 25, 40, 64, 101, 161, 256),
    choice("depth", 1, 2, 3),
    choice("learning_rate", *(10 ** (-5 + 5 * i / 9) for i in range(10))),
    choice("width", 16, 25, 40, 64, 101, 161, 256, 406, 645, 1024),
)
HPOLIB = (
    *(choice(f"activation{i}", "relu", "tanh") for i in (1, 2)),
    choice("batch_size", 8, 16, 32, 64),
    *(choice(f"dropout{i}", 0.0, 0.3, 0.6) for i in (1, 2)),
    choice("learning_rate", 5e-4, 1e-3, 5e-3, 1e-2, 5e-2, 1e-1),
    choice("schedule", "cosine", "const"),
    *(choice(f"units{i}", 16, 32, 64, 128, 256, 512) for i in (1, 2)),
)
NASBENCH = tuple(choice(f"edge{i}", "zero", "skip", "conv1", "conv3", "pool") for i in range(6))
# By a file's prefix: its family, its space, and the sign that makes its values losses.
TABLES = {
    "hpobench": ("HPOBench", HPOBENCH, -1),
    "hpolib": ("HPOlib+NAS", HPOLIB, 1),
    "nasbench201": ("HPOlib+NAS", NASBENCH, -1),
}

# The surrogates' numeric parameters are in the order of their models' inputs.
LCBENCH = (
    Param("batch_size", 16, 512, log=True),
    Param("learning_rate", 1e-4, 0.1, log=True),
    Param("momentum", 0.1, 0.99),
    Param("weight_decay", 1e-5, 0.1),
    Param("num_layers", 1, 5),
    Param("max_units", 64, 1024, log=True),
    Param("max_dropout", 0.0, 1.0),
)
LCBENCH_EPOCHS = 52
TREES = ("booster", (1, 2))
DART = ("booster", (2,))
XGBOOST = (
    choice("booster", "gblinear", "gbtree", "dart"),
    choice("impute", "impute.mean", "impute.median", "impute.hist"),
    Param("nrounds", 7, 2981, log=True),
    Param("eta", 0.000912, 1.0, log=True, when=TREES),
    Param("gamma", 4.54e-5, 7.389, log=True, when=TREES),
    Param("reg_lambda", 0.000912, 1096.6, log=True),
    Param("reg_alpha", 0.000912, 1096.6, log=True),
    Param("subsample", 0.1, 1.0),
    Param("max_depth", 1, 15, when=TREES),
    Param("min_child_weight", 2.719, 148.4, log=True, when=TREES),
    Param("colsample_bytree", 0.01, 1.0, when=TREES),
    Param("colsample_bylevel", 0.01, 1.0, when=TREES),
    Param("rate_drop", 0.0, 1.0, when=DART),
    Param("skip_drop", 0.0, 1.0, when=DART),
)
XGBOOST_FIDELITY = (1.0, 10)  # all of the training data, and all ten folds
SHORTEST_TIME_S = 1e-3  # a surrogate may predict no time at all


def table(name: str) -> Task:
    family, space, sign = TABLES[name.partition("_")[0]]

    @functools.cache
    def grid() -> Any:
        values = np.fromfile(DATA / f"tables/{name}.f32", "<f4")
        return sign * values.reshape(*(len(param.choices) for param in space), -1)

    def outcomes(point: Point) -> list[Losses]:
        seeds = grid()[tuple(int(point[param.name]) for param in space)].tolist()
        return [(loss,) for loss in seeds if not math.isnan(loss)]

    return Task(family, name, space, outcomes)


@functools.cache
def surrogate(name: str) -> tuple[Any, dict[str, dict[str, int]]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    folder = DATA / "yahpo" / name
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    return session, json.loads((folder / "encoding.json").read_text())


def predict(name: str, categories: Mapping[str, object], numbers: list[float]) -> list[float]:
    session, encoding = surrogate(name)
    codes = [encoding[key][str(value)] for key, value in categories.items()]
    inputs = {"x_cat": np.array([codes], np.int32), "x_cont": np.array([numbers], np.float32)}
    return list(map(float, session.run(None, inputs)[0][0]))


def error_and_time(error: float, time_s: float, objectives: int) -> list[Losses]:
    return [(error, math.log10(max(time_s, SHORTEST_TIME_S)))[:objectives]]


def lcbench(dataset: int, objectives: int = 1) -> Task:
    def outcomes(point: Point) -> list[Losses]:
        numbers = [LCBENCH_EPOCHS, *(point[param.name] for param in LCBENCH)]
        time_s, percent, *_ = predict("lcbench", {"OpenML_task_id": dataset}, numbers)
        return error_and_time(1 - percent / 100, time_s, objectives)

    return Task("LCBench", f"lcbench_{dataset}", LCBENCH, outcomes, objectives)


def xgboost(dataset: int, objectives: int = 1) -> Task:
    def outcomes(point: Point) -> list[Losses]:
        booster, impute = (param.choices[int(point[param.name])] for param in XGBOOST[:2])
        categories = {"task_id": dataset, "booster": booster, "num.impute.selected.cpo": impute}
        numbers = [*(point.get(param.name, 0) for param in XGBOOST[2:]), *XGBOOST_FIDELITY]
        accuracy, *_, time_s, _, _ = predict("rbv2_xgboost", categories, numbers)
        return error_and_time(1 - accuracy, time_s, objectives)

    return Task("XGBoost", f"xgboost_{dataset}", XGBOOST, outcomes, objectives)


def bbob(*functions: int, dimensions: int, instance: int = 1) -> Task:
    """One objective a function, each measured from its own optimum."""
    space = box(dimensions)
    problems = [cocoex.BareProblem("bbob", f, dimensions, instance) for f in functions]

    def outcomes(point: Point) -> list[Losses]:
        x = [point[param.name] for param in space]
        return [tuple(float(problem(x) - problem.best_value()) for problem in problems)]

    name = f"bbob_{'_'.join(f'f{f}' for f in functions)}_i{instance}_d{dimensions}"
    return Task("BBOB", name, space, outcomes, len(functions))
