"""The sandbox that the engines run in."""

import signal
import sys
from pathlib import Path

import pytest
from engines import require_programs
from support import FOREVER

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize("last", [":", "wait"], ids=["ready", "starting"])
def test_an_engine_ends_with_the_tests_however_they_end(besom, number, last):
    require_programs("ip")
    script = f"setsid {FOREVER} & echo > up; {last}"
    source = f"""
import engines, pathlib, signal
with engines.sandbox({script!r}, pathlib.Path.cwd()):
    signal.pause()"""
    tests = besom.but(PYTHONPATH=str(Path(__file__).parent)).spawn(sys.executable, "-c", source)
    besom.await_lines("up")
    tests.popen.send_signal(number)
    tests.wait(-number)
    besom.await_no_processes()
