"""The atomic benches on CPU threads."""

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.compiler import load_kernel
from atomics.backends.cpu.team import TeamWorkload, aligned_zeros
from atomics.backends.limits import MOST_HOST_OPERATIONS
from atomics.backends.placement import LINE, HostPlacement
from atomics.backends.scatter import Scatter
from atomics.model import Code, Params

# desul's host lock table
LOCK_COUNT = 1 << 16
LOCK_SCRAMBLE = 0x5A39
MOST_PADDED_SLOTS = 1 << 20


class CpuAtomic(TeamWorkload):
    @classmethod
    def unsupported(cls, backend: CpuBackend, params: Params) -> str | None:
        scatter = Scatter.of(params)
        if scatter.layout == "padded" and scatter.slots > MOST_PADDED_SLOTS:
            return f"at most {MOST_PADDED_SLOTS} slots can be padded"
        return scatter.beyond_own_kernels() or scatter.departs("scope", "memory")

    def __init__(self, backend: CpuBackend, params: Params) -> None:
        self.scatter = scatter = Scatter.of(params)
        size = np.dtype(scatter.dtype).itemsize
        self._stride = LINE // size if scatter.layout == "padded" else 1
        shape = scatter.strategy, scatter.dtype, scatter.op, scatter.order
        self.kernel = load_kernel("atomic.scatter", *shape, scatter.uses_result, self._stride, scatter.indices == "own")
        self.most_work = MOST_HOST_OPERATIONS // scatter.threads
        self._placement = HostPlacement()
        self._arena = aligned_zeros(scatter.slots * self._stride + self._placement.spare_bytes // size, scatter.dtype)
        self._tallies = aligned_zeros(scatter.threads, np.uint64)
        self._inputs = indices, values = scatter.index_stream(), scatter.value_stream()
        self._locks = aligned_zeros(LOCK_COUNT, np.int32)
        job = [0, indices.ctypes.data, values.ctypes.data, scatter.period - 1, self._locks.ctypes.data]
        job += [self._tallies.ctypes.data, scatter.slots]
        super().__init__(scatter.threads, self.kernel.address, job)

    def reset(self, work: int) -> None:
        span = self._placement.within(self._arena, self._arena.ctypes.data, self.scatter.slots * self._stride)
        self.slots = span[:: self._stride]
        self.slots[:] = self.scatter.initial
        self.job[0] = self.slots.ctypes.data

    def verify(self, work: int) -> None:
        self.scatter.check(self.slots, work * self.threads, int(self._tallies.sum()))

    def code(self) -> Code:
        return self.kernel.code()
