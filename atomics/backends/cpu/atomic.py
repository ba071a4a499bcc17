"""The atomic benches on CPU threads."""

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.compiler import load_kernel
from atomics.backends.cpu.team import LINE, TeamWorkload, aligned_zeros
from atomics.backends.scatter import Scatter
from atomics.model import Code, Params

# desul's host lock table
LOCK_COUNT = 1 << 16
LOCK_SCRAMBLE = 0x5A39

PLACEMENTS = 61
MOST_OPERATIONS = 1 << 23  # half of them, at up to 3 each, keep a float32 exact in any order


class CpuAtomic(TeamWorkload):
    @classmethod
    def unsupported(cls, backend: CpuBackend, params: Params) -> str | None:
        return Scatter.of(params).impossible()

    def __init__(self, backend: CpuBackend, params: Params) -> None:
        self.scatter = scatter = Scatter.of(params)
        self.kernel = load_kernel("atomic.scatter", scatter.strategy, scatter.dtype)
        self.most_work = MOST_OPERATIONS // scatter.threads
        self._step = 33 * LINE // np.dtype(scatter.dtype).itemsize
        self._arena = aligned_zeros(scatter.slots + PLACEMENTS * self._step, scatter.dtype)
        self._placement = 0
        self._inputs = indices, values = scatter.index_stream(), scatter.value_stream()
        self._locks = aligned_zeros(LOCK_COUNT, np.int32)
        job = [0, indices.ctypes.data, values.ctypes.data, scatter.period - 1, self._locks.ctypes.data]
        super().__init__(scatter.threads, self.kernel.address, job)

    def reset(self, work: int) -> None:
        # A line's address decides which cache slice serves it, so no one address may stand for all.
        self._placement = (self._placement + 1) % PLACEMENTS
        self.slots = self._arena[self._placement * self._step :][: self.scatter.slots]
        self.slots[:] = 0
        self.job[0] = self.slots.ctypes.data

    def verify(self, work: int) -> None:
        self.scatter.check(self.slots, work * self.threads)

    def code(self) -> Code:
        return self.kernel.code()
