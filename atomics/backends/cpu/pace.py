"""How fast this thread's core is clocked right now. Turbo moves that by steps of 4% within milliseconds."""

import ctypes
from collections.abc import Callable
from functools import cache

from atomics.backends.cpu.compiler import libc_address, load_kernel

CHAINS, STEPS = 5, 1 << 12  # about 6 µs each, so that an interrupt spares one of them


def step_seconds() -> float:
    """Of a chain whose steps take a fixed number of cycles. Zero where the system's clock is too coarse to tell."""
    job = (ctypes.c_int64 * 5)(0, libc_address("clock_gettime"))
    _chains()(CHAINS, STEPS, job)
    return int(job[0]) * 1e-9 / STEPS


@cache
def _chains() -> Callable[..., object]:
    body = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
    return body(load_kernel("timing.fastest_chain").address)
