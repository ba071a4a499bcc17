"""Loops with no atomic update in them, whose time depends on the machine alone."""

from typing import Any

from numba import types

from atomics.backends.cpu.controls import MULTIPLIER, WORDS
from atomics.backends.cpu.kernels.intrinsics import element, fence, load_acquire, store_release, thread_body
from atomics.backends.cpu.team import PROBE_ROWS


def chain() -> Any:
    """Multiplications that each wait for the last."""

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        state = element(job[0], 0, types.int64)
        for _ in range(work):
            store_release(state, (load_acquire(state) * MULTIPLIER) & 0xFFFFFFFF)

    return body


def reading() -> Any:
    """The sum of an array, read from one end to the other."""

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        words, total = job[0], 0
        for step in range(work):
            total += load_acquire(element(words, step, types.int64))
        job[1] = total

    return body


def counting() -> Any:
    """Increments of different words, of which a core does several at once."""

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        words = job[0]
        for step in range(work):
            word = element(words, step & (WORDS - 1), types.int64)
            store_release(word, load_acquire(word) + 1)

    return body


def false_sharing() -> Any:
    """Each thread writes its own word of rows that all of them write to."""
    drain = fence("seq_cst")

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        words, row, state = job[0], job[1], thread + 1
        for _ in range(work):
            state = (state * MULTIPLIER + 1) & 0xFFFFFFFF
            word = element(words, row * ((state >> 24) % PROBE_ROWS) + thread, types.int64)
            store_release(word, load_acquire(word) + 1)
            drain()

    return body
