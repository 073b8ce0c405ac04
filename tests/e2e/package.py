"""Runs Python that imports the package of this checkout."""

import os
import sys
import textwrap
from pathlib import Path

PACKAGE_HOME = str(Path(__file__).parents[2] / "python")
PRELUDE = f"import json, os, sys, time; sys.path.append({PACKAGE_HOME!r}); import besom\n"


def write_script(besom, source, name="script.py"):
    """Returns its command. The package is found through `sys.path` alone, as a worker must too."""
    besom.write(name, PRELUDE + textwrap.dedent(source))
    return [sys.executable, name]


def start_script(besom, source, **streams):
    python = besom.but(BESOM=os.environ["BESOM"])
    return python.spawn(*write_script(besom, source), **streams)


def run_script(besom, source, status=0):
    return start_script(besom, source).wait(status)
