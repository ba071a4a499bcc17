"""The atomic benches on a GPU."""

from typing import Any

import cupy
import numpy as np

from atomics.backends import limits
from atomics.backends.cuda import CudaBackend
from atomics.backends.cuda.compiler import Binary, compile_source, kernel_source, nvrtc_version
from atomics.backends.cuda.device import load_kernel
from atomics.backends.placement import DevicePlacement, power_of_two_from
from atomics.backends.scatter import Array, Scatter
from atomics.backends.workload import Workload
from atomics.errors import Unsupported
from atomics.model import Code, Params

BLOCK = 256
LOCK_COUNT = 1 << 17  # desul's device lock table


def compile_scatter(scatter: Scatter, architecture: int) -> Binary:
    source = kernel_source("strategies.cuh", "scatter.cu")
    macros = {"STRATEGY": scatter.strategy, "DTYPE": scatter.dtype, "BLOCK": BLOCK, "LOCK_COUNT": LOCK_COUNT}
    return compile_source(source, architecture, **macros)


class CudaAtomic(Workload):
    controls = ("gpu",)
    target_seconds = limits.DEVICE_SECONDS
    timings_per_round = limits.DEVICE_TIMINGS_PER_ROUND

    @classmethod
    def unsupported(cls, backend: CudaBackend, params: Params) -> str | None:
        scatter, device = Scatter.of(params), backend.device
        if scatter.threads > device.resident_threads:
            return f"this GPU keeps at most {device.resident_threads} threads in flight"
        wide_cas = device.architecture >= 90 and nvrtc_version() >= (12, 3)
        if (scatter.strategy, scatter.dtype) == ("cas", "complex128") and not wide_cas:
            return "a 16-byte compare-and-swap needs sm_90 and CUDA 12.3"
        if scatter.strategy in ("cas", "lock") and (reason := limits.too_many_retrying(scatter)):
            return reason
        return scatter.beyond_own_kernels()

    def __init__(self, backend: CudaBackend, params: Params) -> None:
        self.device = device = backend.device
        self.scatter = scatter = Scatter.of(params)
        self.threads = scatter.threads
        self.binary = compile_scatter(scatter, device.architecture)
        self.kernel = load_kernel(self.binary, "scatter")
        self.block = min(BLOCK, self.threads)
        if (fit := device.threads_that_fit(self.kernel, BLOCK)) < self.threads:
            raise Unsupported(f"only {fit} threads of this kernel fit on the GPU at once")

        size = np.dtype(scatter.dtype).itemsize
        spare = device.free_bytes() - 2 * scatter.slots * size - DevicePlacement.spare_bytes
        affordable = min(limits.MOST_DEVICE_OPERATIONS, spare // 4 // (4 + size))
        if affordable < max(scatter.period, self.threads):
            raise Unsupported("the slots and their inputs do not fit in the GPU's free memory")
        self.least_work = power_of_two_from(limits.LEAST_DEVICE_OPERATIONS / self.threads)
        self.most_work = power_of_two_from(affordable / self.threads)

        self._arena = cupy.empty(scatter.slots + DevicePlacement.spare_bytes // size, scatter.dtype)
        self._placement = DevicePlacement()
        self._locks = cupy.zeros(LOCK_COUNT, np.int32)
        self.indices = self.values = cupy.empty(0)
        self._known_good: tuple[int, Any] | None = None

    def reset(self, work: int) -> None:
        operations = work * self.threads
        if self.indices.size < operations:
            self.indices = _repeated(self.scatter.index_stream(), operations)
            self.values = _repeated(self.scatter.value_stream(), operations)
        self.slots = self._placement.within(self._arena, self._arena.data.ptr, self.scatter.slots)
        self.device.empty_cache()
        for warm in (self.slots, self._locks):
            warm.data.memset_async(0, warm.nbytes, self.device.stream)

    def run(self, work: int) -> float:
        counts = np.uint32(self.threads), np.uint32(work * self.threads)
        arguments = self.slots, self.indices, self.values, *counts, self._locks
        return self.device.time(lambda: self.kernel((-(-self.threads // self.block),), (self.block,), arguments))

    def verify(self, work: int) -> None:
        """The host checks the first result. Later ones with the same bits need not travel there."""
        if self._known_good and self._known_good[0] == work and self.device.equal(self.slots, self._known_good[1]):
            return
        result = self.slots.get()
        self.scatter.check(result, work * self.threads)
        self._known_good = work, cupy.asarray(result)

    def code(self) -> Code:
        return self.binary.code("scatter")

    def counters(self, work: int) -> dict[str, float]:
        return {"threads_in_flight": self.threads}


def _repeated(stream: Array, count: int) -> Any:
    """The stream on the GPU, laid end to end so that its items really come from memory and not from a cache."""
    result = cupy.empty(count, stream.dtype)
    filled = min(count, stream.size)
    result[:filled].set(stream[:filled])
    while filled < count:
        more = min(filled, count - filled)
        result[filled:].data.copy_from_device_async(result.data, more * stream.itemsize)
        filled += more
    return result
