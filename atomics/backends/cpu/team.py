"""Pinned threads that run one compiled function together, without the GIL, timed from inside."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from atomics.backends.cpu.clocks import elapsed_and_overlap
from atomics.backends.cpu.compiler import Kernel, libc_address, load_kernel
from atomics.backends.limits import LEAST_HOST_WORK
from atomics.backends.placement import LINE
from atomics.backends.workload import Workload
from atomics.machine.cpu import allowed_cores
from atomics.model import Code

PAGE = 4096
PROBE_ROWS, PROBE_WORK = 64, 1 << 11


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """An array on pages of its own, so that it shares no cache line by chance."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * PAGE, np.uint8)
    start = -raw.ctypes.data % PAGE
    return raw[start : start + size].view(dtype)


class TeamWorkload(Workload):
    """Calls `body(thread, work, job)` on every thread. A timing runs from the first start to the last end.

    Just before, the threads probe how far apart their cores are. A hypervisor moves them at will between one core's two
    hardware threads, one die and two dies, and contention costs up to six times more in one place than in another.
    """

    least_work = LEAST_HOST_WORK
    kernel: Kernel  # set by those that have a listing

    def __init__(self, threads: int, body: int, job: list[int]) -> None:
        cores = allowed_cores()
        self.threads = threads
        self.job = np.array(job, np.int64)
        self._body = body
        self._cores = [cores[thread % len(cores)] for thread in range(threads)]
        self._crowded = threads > len(cores)
        if self._crowded:
            self.warnings = (f"more threads than the {len(cores)} allowed cores: they take turns and contend less",)
            self.least_work *= 64  # or switching between them is all that is timed
        self._timed = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 8)(load_kernel("timing.timed_call").address)
        self._libc = libc_address("clock_gettime"), libc_address("sched_yield") if self._crowded else 0
        self._absent = aligned_zeros(2, np.int64)
        self._stamps, self._probe_stamps = aligned_zeros(2 * threads * LINE // 8, np.int64).reshape(2, threads, -1, 2)
        self._probe = load_kernel("controls.false_sharing").address if 1 < threads <= len(cores) else 0
        self._probe_rows = aligned_zeros(PROBE_ROWS * max(threads, 8), np.int64)
        self._probe_job = np.array([self._probe_rows.ctypes.data, max(threads, 8)], np.int64)
        self._helpers = [_helper(thread, core, os.getpid()) for thread, core in enumerate(self._cores[1:])]

    def run(self, work: int) -> float:
        self._absent[:] = self.threads
        os.sched_setaffinity(0, self._cores[:1])
        try:
            others = [helper.submit(self._enter, thread, work) for thread, helper in enumerate(self._helpers, 1)]
            self._enter(0, work)
            for other in others:
                other.result()
        finally:
            os.sched_setaffinity(0, allowed_cores())
        seconds, overlap = elapsed_and_overlap(_nanoseconds(self._stamps))
        self.overlap = None if self._crowded else overlap
        if self._probe:
            self.distance = elapsed_and_overlap(_nanoseconds(self._probe_stamps))[0] / (PROBE_WORK * self.threads)
        return seconds

    def code(self) -> Code | None:
        return self.kernel.code() if hasattr(self, "kernel") else None

    def _enter(self, thread: int, work: int) -> None:
        job, absent, stamps = self.job.ctypes.data, self._absent.ctypes.data, self._stamps[thread].ctypes.data
        if self._probe:
            rows, readings = self._probe_job.ctypes.data, self._probe_stamps[thread].ctypes.data
            self._timed(self._probe, thread, rows, PROBE_WORK, absent + 8, readings, *self._libc)
        self._timed(self._body, thread, job, work, absent, stamps, *self._libc)


@cache
def _helper(thread: int, core: int, process: int) -> ThreadPoolExecutor:
    """It serves every case of the process, since starting a team takes longer than a round."""
    return ThreadPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, {core}))


def _nanoseconds(timespecs: NDArray[np.int64]) -> NDArray[np.int64]:
    return timespecs[:, :, 0] * 10**9 + timespecs[:, :, 1]
