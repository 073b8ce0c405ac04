"""Trials as a pandas table, gathered by column: a row's dictionaries take more than its values."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas

PLAIN_KEYS = ("id", "state", "value", "reports", "attempts", "started", "ended", "error")
NESTED_KEYS = ("values", "params", "metrics")
BATCH_ROWS = 500

Columns = dict[str, list[Any]]


def _extend(columns: Columns, length: int, rows: Sequence[dict[str, Any]]) -> None:
    """The columns have `length` cells so far. What a row lacks is NaN."""
    for name in dict.fromkeys(itertools.chain(columns, *rows)):
        if name not in columns:
            columns[name] = [math.nan] * length
        columns[name] += [row.get(name, math.nan) for row in rows]


def _gather(trials: Iterator[dict[str, Any]]) -> tuple[Columns, dict[str, Columns]]:
    plain: Columns = {key: [] for key in PLAIN_KEYS}
    nested: dict[str, Columns] = {key: {} for key in NESTED_KEYS}
    while batch := list(itertools.islice(trials, BATCH_ROWS)):
        for key, columns in nested.items():
            _extend(columns, len(plain["id"]), [trial.get(key, {}) for trial in batch])
        for key, column in plain.items():
            column += [trial[key] for trial in batch]
    return plain, nested


def frame_of(trials: Iterator[dict[str, Any]]) -> pandas.DataFrame:
    plain, nested = _gather(trials)
    index = pandas.Index(plain.pop("id"), name="id", dtype="int64")

    def take(key: str, dtype: Any = None, source: Columns = plain) -> pandas.Series:
        return pandas.Series(source.pop(key), index, dtype)

    table = {"state": take("state"), "value": take("value", float)}
    for key, columns in nested.items():
        for name in list(columns)[key == "values" :]:  # the first objective is `value`
            table[f"{key}.{name}"] = take(name, None if key == "params" else float, columns)
    table |= {key: take(key) for key in ("reports", "attempts")}
    times = {key: take(key, float) for key in ("started", "ended")}
    table |= {key: pandas.to_datetime(at * 1e6, unit="us", utc=True) for key, at in times.items()}
    table |= {"seconds": times["ended"] - times["started"], "error": take("error")}
    return pandas.DataFrame(table)
