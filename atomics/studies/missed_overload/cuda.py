"""The packed pair counter on a GPU."""

import cupy
import numpy as np

from atomics.backends.cuda import CudaBackend
from atomics.backends.cuda.compiler import Binary, compile_source, kernel_source
from atomics.backends.cuda.device import load_kernel
from atomics.backends.workload import DeviceWorkload
from atomics.families.atomic.cuda_kernel import BLOCK, LOCK_COUNT
from atomics.families.atomic.scatter import Scatter, too_many_retrying
from atomics.model import Code, Params
from atomics.studies.missed_overload import reservation


def compile_reserve(variant: str, architecture: int) -> Binary:
    source = kernel_source("instructions.cuh", "strategies.cuh", "reserve.cu")
    return compile_source(source, architecture, STRATEGY=variant, LOCK_COUNT=LOCK_COUNT)


class CudaReserve(DeviceWorkload):
    @classmethod
    def unsupported(cls, backend: CudaBackend, params: Params) -> str | None:
        return too_many_retrying(Scatter("cas", "int64", int(params["threads"] or 1), 1))

    def __init__(self, backend: CudaBackend, params: Params) -> None:
        self._device = backend.device
        self.threads, self._between = int(params["threads"] or 1), int(params["between"] or 0)
        self.most_work = reservation.MOST_TUPLES // self.threads
        self._binary = compile_reserve(str(params["variant"]), self._device.architecture)
        self._kernel = load_kernel(self._binary, "reserve")
        self._counter, self._seen = cupy.empty(1, np.int64), cupy.empty(reservation.MOST_TUPLES, np.int64)

    def reset(self, work: int) -> None:
        self._device.fill(0, self._counter, self._seen)

    def run(self, work: int) -> float:
        numbers = self.threads, work * self.threads, self._between, reservation.MULTIPLIER
        arguments = self._counter, self._seen, *map(np.uint32, numbers)
        return self._device.time(lambda: self._kernel((-(-self.threads // BLOCK),), (BLOCK,), arguments))

    def verify(self, work: int) -> None:
        reservation.check(int(self._counter.get()[0]), self._seen[: work * self.threads].get(), self._between)

    def code(self) -> Code:
        return self._binary.code("reserve")
