"""What the clock readings of a team of threads say."""

import time
from functools import cache

import numpy as np
from numpy.typing import NDArray

CPU_START, START, END, CPU_END = range(4)  # a thread's readings


def elapsed_and_overlap(nanoseconds: NDArray[np.int64]) -> tuple[float, float]:
    """The seconds from the first start to the last end, and the threads' overlap."""
    seconds = float(nanoseconds[:, END].max() - nanoseconds[:, START].min()) * 1e-9
    return seconds, overlap(nanoseconds, _thread_clock_is_fine())


def overlap(nanoseconds: NDArray[np.int64], use_thread_clock: bool) -> float:
    """The least share of the time from the first start to its own end for which any thread was running.

    Starting late or losing the core lowers it. Ending early does not: an unfair lock causes that by itself.
    """
    running = nanoseconds[:, END] - nanoseconds[:, START]
    if use_thread_clock:
        running = np.minimum(running, nanoseconds[:, CPU_END] - nanoseconds[:, CPU_START])
    return float((running / np.maximum(nanoseconds[:, END] - nanoseconds[:, START].min(), 1)).min())


@cache
def _thread_clock_is_fine() -> bool:
    """Some sandboxes count a thread's time in ticks that are longer than a round."""
    return len({time.thread_time_ns() for _ in range(20)}) > 10
