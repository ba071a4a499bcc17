"""The barrier and the clock readings around a thread's work."""

import time
from typing import Any

from numba import njit, types

from atomics.backends.cpu.clocks import CPU_END, CPU_START, END, START
from atomics.backends.cpu.kernels.intrinsics import c_function, call, element, load_acquire, read_modify_write

_WALL, _THREAD = time.CLOCK_MONOTONIC, time.CLOCK_THREAD_CPUTIME_ID
_fetch_add = read_modify_write("add", "seq_cst")


def timed_call() -> Any:
    """Wait for the other threads, then call a thread's body between clock readings."""
    integer, pointer = types.int64, types.CPointer(types.int64)

    @njit(inline="always")
    def stamp(clock_gettime: int, clock: int, stamps: int, which: int) -> None:
        call(clock_gettime, (clock, element(stamps, 2 * which, integer)))

    @c_function(integer, integer, pointer, integer, pointer, integer, integer, integer)
    def timed(
        body: int, thread: int, job: Any, work: int, absent: Any, stamps: int, clock_gettime: int, sched_yield: int
    ) -> None:
        _fetch_add(absent, -1)
        while load_acquire(absent) > 0:
            if sched_yield:
                call(sched_yield, ())
        stamp(clock_gettime, _THREAD, stamps, CPU_START)
        stamp(clock_gettime, _WALL, stamps, START)
        call(body, (thread, work, job))
        stamp(clock_gettime, _WALL, stamps, END)
        stamp(clock_gettime, _THREAD, stamps, CPU_END)

    return timed
