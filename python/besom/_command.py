"""Runs the besom binary."""

import contextlib
import gc
import json
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from besom import _native
from besom._error import Error

BATCH_BYTES = 1 << 18


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """Looking for cycles among many new objects, again and again, takes longer than making them."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def stream(command: str, *arguments: str) -> Iterator[dict[str, Any]]:
    """The objects that a command prints under --json, parsed while it prints more."""
    words = [_native.binary(), command, "--json", *arguments]
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints
        ) as process,
    ):
        assert process.stdout
        # Objects that are parsed together share their keys. A line is cut short only by a failure.
        while (lines := process.stdout.readlines(BATCH_BYTES)) and lines[-1].endswith(b"\n"):
            yield from json.loads(b"[%b]" % b",".join(lines))
        if process.wait() != 0:
            complaints.seek(0)
            message = complaints.read().decode(errors="replace").strip().removeprefix("besom: ")
            raise Error(message or f"`besom {command}` ended with status {process.returncode}")


def ask(command: str, *arguments: str) -> list[dict[str, Any]]:
    return list(stream(command, *arguments))
