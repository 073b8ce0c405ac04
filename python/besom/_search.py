"""One search of libbesom.so, in its own terms: see src/library/library.h."""

import ctypes
import functools
import json
import re
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_double, c_uint, c_void_p
from typing import Any

from besom import _native
from besom._error import Error

_MESSAGE_BYTES = 4096
_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "new": (c_void_p, [c_char_p, c_char_p, c_uint]),
    "free": (None, [c_void_p]),
    "describe": (c_char_p, [c_void_p]),
    "refusal": (c_char_p, [c_void_p]),
    "ask": (c_uint, [c_void_p, c_void_p]),
    "tell": (c_bool, [c_void_p, c_uint, c_void_p]),
    "recall": (c_uint, [c_void_p, c_void_p]),
    "add": (c_uint, [c_void_p, c_void_p]),
    "teach": (c_bool, [c_void_p, c_void_p, c_void_p]),
}

Point = list[float]
Scores = Sequence[float] | None  # None for a failure


@functools.cache
def _library() -> ctypes.PyDLL:
    # PyDLL keeps the GIL. Most calls take microseconds, and getting it back can take milliseconds.
    library = ctypes.PyDLL(_native.library())
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, f"besom_search_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class Search:
    """For one thread at a time, since its buffers are shared."""

    _handle: int | None = None

    def __init__(self, experiment: str) -> None:
        self._c = _library()
        message = ctypes.create_string_buffer(_MESSAGE_BYTES)
        text = experiment.encode(errors="surrogatepass")  # C says what is wrong with it
        self._handle = self._c.besom_search_new(text, message, _MESSAGE_BYTES)
        if not self._handle:
            # The place is in a text that the user never saw.
            raise Error(re.sub(r"^experiment[:\d]*: ", "", message.value.decode(errors="replace")))
        self.description = json.loads(self._c.besom_search_describe(self._handle))
        self._point: Any = (c_double * len(self.description["parameters"]))()
        self._scores: Any = (c_double * len(self.description["objectives"]))()

    def __del__(self) -> None:
        if self._handle:
            self._c.besom_search_free(self._handle)

    def _checked(self, outcome: int) -> int:
        if not outcome:
            raise Error(self._c.besom_search_refusal(self._handle).decode(errors="replace"))
        return outcome

    def _passed(self, scores: Scores) -> Any:
        if scores is None:
            return None
        self._scores[:] = scores
        return self._scores

    def ask(self) -> tuple[int, Point]:
        """The trial's number, which is 0 when the space is used up, and its point."""
        return self._c.besom_search_ask(self._handle, self._point), self._point[:]

    def tell(self, trial: int, scores: Scores) -> None:
        self._checked(self._c.besom_search_tell(self._handle, trial, self._passed(scores)))

    def recall(self, point: Point) -> int:
        self._point[:] = point
        return self._checked(self._c.besom_search_recall(self._handle, self._point))

    def add(self, point: Point) -> tuple[int, Point]:
        self._point[:] = point
        return self._checked(self._c.besom_search_add(self._handle, self._point)), self._point[:]

    def teach(self, point: Point, scores: Scores) -> None:
        self._point[:] = point
        self._checked(self._c.besom_search_teach(self._handle, self._point, self._passed(scores)))
