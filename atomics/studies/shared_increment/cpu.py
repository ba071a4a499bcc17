"""CPU threads increment one counter."""

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.compiler import load_kernel
from atomics.backends.cpu.team import TeamWorkload, aligned_zeros
from atomics.backends.limits import MOST_HOST_OPERATIONS
from atomics.backends.placement import HostPlacement
from atomics.errors import WrongResult
from atomics.model import Params


class CpuCounter(TeamWorkload):
    def __init__(self, backend: CpuBackend, params: Params) -> None:
        threads = int(params["threads"] or 0)
        self.kernel = load_kernel(f"{__package__}.kernels.counter:count", str(params["variant"]))
        self.most_work = MOST_HOST_OPERATIONS // threads
        self._placement = HostPlacement()
        self._arena = aligned_zeros(1 + self._placement.spare_bytes // 4, np.int32)
        super().__init__(threads, self.kernel.address, [0])

    def reset(self, work: int) -> None:
        self.counter = self._placement.within(self._arena, self._arena.ctypes.data, 1)
        self.counter[0] = 0
        self.job[0] = self.counter.ctypes.data

    def verify(self, work: int) -> None:
        if self.counter[0] != work * self.threads:
            raise WrongResult(f"the counter reads {self.counter[0]} after {work * self.threads} increments")
