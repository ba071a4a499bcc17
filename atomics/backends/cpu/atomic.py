"""The atomic benches on CPU threads."""

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.compiler import load_kernel
from atomics.backends.cpu.team import TeamWorkload, aligned_zeros
from atomics.backends.limits import MOST_HOST_OPERATIONS
from atomics.backends.placement import HostPlacement
from atomics.backends.scatter import Scatter
from atomics.model import Code, Params

# desul's host lock table
LOCK_COUNT = 1 << 16
LOCK_SCRAMBLE = 0x5A39


class CpuAtomic(TeamWorkload):
    @classmethod
    def unsupported(cls, backend: CpuBackend, params: Params) -> str | None:
        return Scatter.of(params).beyond_own_kernels()

    def __init__(self, backend: CpuBackend, params: Params) -> None:
        self.scatter = scatter = Scatter.of(params)
        self.kernel = load_kernel("atomic.scatter", scatter.strategy, scatter.dtype)
        self.most_work = MOST_HOST_OPERATIONS // scatter.threads
        self._placement = HostPlacement()
        spare = self._placement.spare_bytes // np.dtype(scatter.dtype).itemsize
        self._arena = aligned_zeros(scatter.slots + spare, scatter.dtype)
        self._inputs = indices, values = scatter.index_stream(), scatter.value_stream()
        self._locks = aligned_zeros(LOCK_COUNT, np.int32)
        job = [0, indices.ctypes.data, values.ctypes.data, scatter.period - 1, self._locks.ctypes.data]
        super().__init__(scatter.threads, self.kernel.address, job)

    def reset(self, work: int) -> None:
        self.slots = self._placement.within(self._arena, self._arena.ctypes.data, self.scatter.slots)
        self.slots[:] = 0
        self.job[0] = self.slots.ctypes.data

    def verify(self, work: int) -> None:
        self.scatter.check(self.slots, work * self.threads)

    def code(self) -> Code:
        return self.kernel.code()
