"""A pseudo-terminal with besom in its foreground."""

import contextlib
import fcntl
import os
import re
import struct
import termios

from support import wait_until

COLOUR = re.compile(r"\033\[[0-9;]*m")
CONTROL = re.compile(r"\033\[[0-9;?]*[A-Za-z]|\r")


class Terminal:
    def __init__(self, besom, flags, command=None, *, columns=100, rows=30):
        """Starts a run of `command` or, without one, the besom command that `flags` spell."""
        self.fd, inner = os.openpty()
        self.written = b""
        os.set_blocking(self.fd, False)
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.tuner = (besom.start_run if command else besom.start)(
            *([flags, command] if command else [flags]),
            stdin=inner,
            stdout=inner,
            stderr=inner,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(inner)

    @property
    def raw(self):
        """All that was ever written to it."""
        with contextlib.suppress(OSError):  # nothing more for now, or for good
            while chunk := os.read(self.fd, 65536):
                self.written += chunk
        return self.written.decode(errors="replace")

    @property
    def text(self):
        return CONTROL.sub("", self.raw)

    def await_text(self, pattern):
        wait_until(lambda: re.search(pattern, self.text), repr(pattern))

    def type(self, keys):
        os.write(self.fd, keys)

    def hang_up(self):
        os.close(self.fd)

    def wait(self, status=0):
        """Returns all the text."""
        wait_until(lambda: self.raw and not self.tuner.is_running, "the run to end")
        text = self.text
        self.hang_up()
        self.tuner.wait(status)
        return text
