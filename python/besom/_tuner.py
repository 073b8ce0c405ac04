"""Starts the tuner for `besom.tune`, and follows it to its end."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
import urllib.parse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

from besom._native import binary
from besom._progress import Progress

RECORD = "\x1e"


@dataclass
class Ending:
    status: int = 0
    folder: str | None = None  # None if the run never began
    summary: str = ""
    last_words: str = ""  # what the tuner said before the run began, or as it summed up


class _Follower:
    def __init__(self, tuner: "subprocess.Popen[str]", progress: Progress) -> None:
        self.tuner, self.progress, self.ending = tuner, progress, Ending()
        self._is_summing_up = False

    def _hear(self, line: str) -> None:
        if line.startswith(RECORD):
            record = json.loads(line[1:])
            if "view" in record:
                self.progress.show(record["view"])
            else:
                self.ending.folder = os.fsdecode(urllib.parse.unquote_to_bytes(record["folder"]))
            return
        self._is_summing_up |= line == "\n"
        if self._is_summing_up or not self.ending.folder:
            self.ending.last_words += line
        if not self._is_summing_up and (self.ending.folder or "besom: waiting" in line):
            self.progress.tell(line.rstrip("\n"))

    def follow(self) -> None:
        """The pipe closes only when the last trial's keeper is gone too."""
        assert self.tuner.stderr
        for line in self.tuner.stderr:
            self._hear(line)
        self.ending.status = self.tuner.wait()

    def stop(self) -> None:
        """Each further interrupt is passed on too, and the second skips the grace time."""
        while self.tuner.returncode is None:
            with contextlib.suppress(KeyboardInterrupt):
                self.tuner.send_signal(signal.SIGINT)
                self.follow()


@contextlib.contextmanager
def _interrupts_held() -> Iterator[Callable[[], None]]:
    """Until the end, or until what it yields is called. Only the main thread gets any."""
    held: list[int] = []
    usual = signal.getsignal(signal.SIGINT)
    is_holding = callable(usual) and threading.current_thread() is threading.main_thread()
    if is_holding:
        signal.signal(signal.SIGINT, lambda number, _: held.append(number))

    def release() -> None:
        if is_holding:
            signal.signal(signal.SIGINT, usual)
        if held:
            held.clear()
            signal.raise_signal(signal.SIGINT)

    try:
        yield release
    finally:
        release()


def drive(name: str, experiment: IO[bytes], function: IO[bytes], progress: Progress) -> Ending:
    """The two files have no names, so nothing is left of them however this process ends."""
    words = [binary(), "run-for-python", "/dev/stdin", "--quiet", f"--function={name}"]
    words += [f"--caller={os.getpid()}", f"--function-fd={function.fileno()}"]
    # An interrupt within Popen would leave a tuner that nothing follows or ends.
    with tempfile.TemporaryFile("w+", errors="replace") as summary, _interrupts_held() as release:
        # In its own session it gets each interrupt once, however a terminal or a kernel sends it.
        tuner = subprocess.Popen(
            words,
            stdin=experiment,
            stdout=summary,
            stderr=subprocess.PIPE,
            pass_fds=[function.fileno()],
            start_new_session=True,
            encoding="utf-8",
            errors="replace",
        )
        follower = _Follower(tuner, progress)
        try:
            release()
            follower.follow()
        except KeyboardInterrupt:
            follower.stop()
            if folder := follower.ending.folder:
                progress.tell(f"interrupted; see besom.load({os.path.basename(folder)!r})")
            raise
        finally:  # whatever else goes wrong here, the run must not go on unseen
            tuner.terminate()
            tuner.communicate()
        summary.seek(0)
        follower.ending.summary = summary.read()
    return follower.ending
