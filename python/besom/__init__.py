"""besom, a hyperparameter tuner, from Python.

Training scripts import this, so all that they do not need is loaded on first use.
"""

from __future__ import annotations

from besom._error import Error
from besom._script import Params, checkpoint_dir, params, report, trials

TYPE_CHECKING = False  # typing itself takes longer to import than all of this
if TYPE_CHECKING:
    from besom._results import Experiment, Trial, load
    from besom._tune import tune
    from besom.searcher import Exhausted, Searcher, Suggestion

__all__ = [
    "Error",
    "Exhausted",
    "Experiment",
    "Params",
    "Searcher",
    "Suggestion",
    "Trial",
    "checkpoint_dir",
    "load",
    "params",
    "report",
    "trials",
    "tune",
]

_HOMES = {
    "Experiment": "_results",
    "Trial": "_results",
    "load": "_results",
    "tune": "_tune",
    "Exhausted": "searcher",
    "Searcher": "searcher",
    "Suggestion": "searcher",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name == "optuna":
            return __import__("besom.optuna", fromlist=[name])
        if name not in _HOMES:
            raise AttributeError(f"module 'besom' has no attribute {name!r}")
        return getattr(__import__(f"besom.{_HOMES[name]}", fromlist=[name]), name)


def __dir__() -> list[str]:
    return __all__
