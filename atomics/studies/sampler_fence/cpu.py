"""The sampler's fences, against a queue that a second core serves."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from time import thread_time

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.shared_library import build_library, missing_compiler
from atomics.backends.cpu.team import PAGE, aligned_zeros
from atomics.machine.cpu import allowed_cores
from atomics.model import Params
from atomics.studies.sampler_fence.sampled_kernels import KERNEL_NANOSECONDS, SampledKernels


class CpuSampler(SampledKernels):
    @classmethod
    def unsupported(cls, backend: CpuBackend, params: Params) -> str | None:
        return "an asynchronous queue needs a second core" if len(allowed_cores()) < 2 else missing_compiler()

    def __init__(self, backend: CpuBackend, params: Params) -> None:
        self._page = aligned_zeros(PAGE // 8, np.int64)
        super().__init__(params, self._page)
        self._queue = ctypes.c_void_p(self._page.ctypes.data)
        self._library = build_library("queue.cpp").loaded
        self._library.serve.restype = ctypes.c_double
        self._cores = allowed_cores()
        self._server = ThreadPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, self._cores[1:2]))

    def launch(self) -> None:
        self._library.launch(self._queue)

    def wait(self) -> None:
        self._library.drain(self._queue)

    def reset(self, work: int) -> None:
        super().reset(work)
        self._page[:] = 0

    def run(self, work: int) -> float:
        served = self._server.submit(self._library.serve, self._queue, ctypes.c_int64(KERNEL_NANOSECONDS))
        try:
            os.sched_setaffinity(0, self._cores[:1])
            self._library.await_server(self._queue)
            start = thread_time()
            seconds = super().run(work)
            running = thread_time() - start
        finally:
            self._library.stop(self._queue)
            os.sched_setaffinity(0, self._cores)
        self.overlap = min(1.0, running / seconds, served.result())
        return seconds

    def close(self) -> None:
        self._server.shutdown()
