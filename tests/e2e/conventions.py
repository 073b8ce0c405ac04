"""Other tools' packages, which ./dev keeps in .venv/scripts."""

import sys
from pathlib import Path

from namespaces import require_namespaces
from support import require

PACKAGES = Path(sys.prefix, "scripts")


def with_packages(besom):
    """Its trials can import them, and reach no network."""
    require(PACKAGES.is_dir(), "there is no .venv/scripts; run ./dev test all")
    require_namespaces()
    return besom.but(under=["unshare", "-Urn"], PYTHONPATH=str(PACKAGES))


def trial_folder(besom, trial, name="e"):
    return besom.folder / "besom-runs" / name / "trials" / str(trial)
