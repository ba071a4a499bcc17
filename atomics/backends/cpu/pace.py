"""How fast this thread's core is clocked right now. Turbo moves that by steps of 4% within milliseconds."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from time import perf_counter_ns

from atomics.backends.cpu.compiler import load_kernel

STEPS = 1 << 14  # about 25 µs


def step_seconds() -> float:
    """Of a chain whose steps take a fixed number of cycles."""
    chain = _chain()
    start = perf_counter_ns()
    chain()
    return (perf_counter_ns() - start) * 1e-9 / STEPS


@cache
def _chain() -> Callable[[], object]:
    body = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
    return partial(body(load_kernel("controls.squaring").address), 0, STEPS, (ctypes.c_int64 * 1)())
