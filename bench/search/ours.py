"""besom's own searchers, called in this process."""

import ctypes
import functools
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_bool, c_char_p, c_double, c_int, c_uint, c_void_p

from bench.lab import BUILD, BenchError
from bench.search.problems import Losses
from bench.search.space import Point, Space, experiment_text
from bench.search.study import Ask, Tell

SIGNATURES = {
    "bench_spec_load": (c_void_p, [c_char_p, c_void_p]),
    "spec_free": (None, [c_void_p]),
    "searcher_new": (c_void_p, [c_void_p]),
    "searcher_free": (None, [c_void_p]),
    "searcher_suggest": (c_bool, [c_void_p, c_uint, c_void_p]),
    "searcher_observe": (None, [c_void_p, c_uint, c_void_p]),
    "stopper_new": (c_void_p, [c_void_p]),
    "stopper_free": (None, [c_void_p]),
    "stopper_report": (c_int, [c_void_p, c_uint, c_double, c_void_p]),
    "stopper_finish": (None, [c_void_p, c_uint, c_int]),
    "stopper_next_lesson": (c_uint, [c_void_p, c_void_p]),
}


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(BUILD / "bench/libsearchers.so"))
    for name, (result, arguments) in SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


def load_spec(text: str) -> int:
    """The caller frees it."""
    message = c_char_p()
    spec: int = library().bench_spec_load(text.encode(), ctypes.byref(message))
    if message.value:
        raise BenchError(message.value.decode())
    return spec


@contextmanager
def searcher(kind: str, space: Space, objectives: int, seed: int, budget: int) -> Iterator[Ask]:
    """`budget` is what the searcher is told; it may be asked for more."""
    c = library()
    spec = load_spec(experiment_text(space, objectives, kind, seed, budget))
    handle = c.searcher_new(spec)
    names = [param.name for param in space]
    values, scores = (c_double * len(space))(), (c_double * objectives)()
    numbers = itertools.count(1)

    def tell(trial: int, losses: Losses) -> None:
        scores[:] = list(losses)
        c.searcher_observe(handle, trial, scores)

    def ask() -> tuple[Point, Tell]:
        trial = next(numbers)
        if not c.searcher_suggest(handle, trial, values):
            raise BenchError(f"{kind} found no point for trial {trial}")
        point = {name: x for name, x in zip(names, values[:], strict=True) if not math.isnan(x)}
        return point, functools.partial(tell, trial)

    try:
        yield ask
    finally:
        c.searcher_free(handle)
        c.spec_free(spec)
