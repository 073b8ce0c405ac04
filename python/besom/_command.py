"""Runs the besom binary."""

import gc
import json
import subprocess
from typing import Any

from besom import _native
from besom._error import Error


def binary() -> str:
    try:
        return str(_native.binary())
    except FileNotFoundError as missing:
        raise Error(str(missing)) from None


def ask(command: str, *arguments: str) -> list[dict[str, Any]]:
    """The objects that a command prints under --json."""
    words = [binary(), command, "--json", *arguments]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode != 0:
        message = done.stderr.decode(errors="replace").strip().removeprefix("besom: ")
        raise Error(message or f"`besom {command}` ended with status {done.returncode}")
    # Looking for cycles among these, again and again, would take longer than the parsing.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return list(json.loads(b"[%b]" % done.stdout.strip().replace(b"\n", b",")))
    finally:
        if was_collecting:
            gc.enable()
