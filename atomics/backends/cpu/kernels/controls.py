"""Loops with no atomic update in them, whose time depends on the machine alone."""

from typing import Any

from numba import types

from atomics.backends.cpu.controls import MULTIPLIER
from atomics.backends.cpu.kernels.intrinsics import element, load_acquire, store_release, thread_body


def chain() -> Any:
    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        state = element(job[0], 0, types.int64)
        for _ in range(work):
            store_release(state, (load_acquire(state) * MULTIPLIER) & 0xFFFFFFFF)

    return body


def ring() -> Any:
    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        token, threads = element(job[0], 0, types.int64), job[1]
        for lap in range(work):
            turn = lap * threads + thread
            while load_acquire(token) != turn:
                pass
            store_release(token, turn + 1)

    return body
