"""The real engines that the tests start, for measuring against."""

import importlib
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from bench.lab import ROOT


def running(name: str, folder: Path) -> AbstractContextManager[Any]:
    """A context that yields the Engine of tests/e2e/engines/NAME.py."""
    sys.path.insert(0, str(ROOT / "tests" / "e2e"))
    context: AbstractContextManager[Any] = importlib.import_module(f"engines.{name}").running(
        folder
    )
    return context
