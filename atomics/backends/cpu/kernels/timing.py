"""The barrier and the clock readings around a thread's work."""

import time
from typing import Any

from numba import njit, types

from atomics.backends.cpu.clocks import CPU_END, CPU_START, END, START
from atomics.backends.cpu.kernels.intrinsics import (
    address_of,
    c_function,
    call,
    element,
    load_acquire,
    read_modify_write,
    store_release,
    thread_body,
)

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


def serving() -> Any:
    """A helper thread's life: wait, make the calls that its task lists, and say so."""
    integer = types.int64

    @c_function(types.CPointer(integer), integer, integer, integer, integer, integer)
    def serve(task: Any, go: int, done: int, timed: int, sem_wait: int, sem_post: int) -> None:
        while True:
            while call(sem_wait, (go,)) & 0xFFFFFFFF:
                pass
            for number in range(task[1]):
                row = element(task[0], 8 * number, integer)
                call(timed, (row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7]))
            call(sem_post, (done,))

    return serve


def fastest_chain() -> Any:
    """Times a few chains that stay in one register, and leaves the fastest one's nanoseconds in the job."""

    @thread_body
    def body(chains: int, steps: int, job: Any) -> None:
        state, fastest, then, now = job[0], 1 << 62, 0, element(address_of(job), 2, types.int64)
        for chain in range(chains + 1):
            call(job[1], (_WALL, now))
            nanoseconds = now[0] * 10**9 + now[1]
            fastest, then = min(fastest, nanoseconds - then) if chain else fastest, nanoseconds
            for _ in range(steps if chain < chains else 0):
                state = state * state + nanoseconds
            store_release(element(address_of(job), 4, types.int64), state)  # or it need not be ready before the clock
        job[0] = fastest

    return body
