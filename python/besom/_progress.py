"""Shows the tuner's view of a run in a terminal or a notebook. Its text comes from the tuner."""

import os
import sys
from typing import Any

FAILURES_SHOWN_MAX = 10


class Progress:
    """Has no bar, and passes on only what the tuner has to say."""

    def __init__(self) -> None:
        self._failures = 0

    def show(self, view: str) -> None:
        pass

    def _print(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def tell(self, line: str) -> None:
        if line.startswith("trial ") and line.split()[2:3] == ["failed"]:
            self._failures += 1
            if self._failures > FAILURES_SHOWN_MAX + 1:
                return
            if self._failures > FAILURES_SHOWN_MAX:
                line = "more trials have failed; each one's `.error` says why"
        self._print(line)


class _Terminal(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._rows: list[str] = []

    def _draw(self, above: str, rows: list[str]) -> None:
        erase = f"\r\x1b[{len(self._rows)}A\x1b[J" if self._rows else ""
        # A row that wrapped could not be erased.
        width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
        sys.stderr.write(erase + above + "".join(f"{row[:width]}\n" for row in rows))
        sys.stderr.flush()
        self._rows = rows

    def show(self, view: str) -> None:
        self._draw("", view.splitlines())

    def _print(self, line: str) -> None:
        self._draw(f"{line}\n", self._rows)


class _Notebook(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._output: Any = None

    def show(self, view: str) -> None:
        data = {"text/plain": view.rstrip()}
        if self._output:
            self._output.update(data, raw=True)
        else:
            display = sys.modules["IPython.display"].display
            self._output = display(data, raw=True, display_id=True)


def _is_in_notebook() -> bool:
    shell = "IPython.display" in sys.modules and sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel")


def open_progress(has_bar: bool) -> Progress:
    if has_bar and _is_in_notebook():
        return _Notebook()
    if has_bar and sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        return _Terminal()
    return Progress()
