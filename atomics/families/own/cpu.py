"""A user's Numba function."""

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.compiler import link_kernel
from atomics.backends.cpu.team import TeamWorkload, aligned_zeros
from atomics.families.own.kernels.body import body_calling
from atomics.families.own.subjects import NumbaKernel


class OwnWorkload(TeamWorkload):
    least_work = 1

    def __init__(self, backend: CpuBackend, own: NumbaKernel) -> None:
        self._own = own
        self.kernel = link_kernel(body_calling(own.function, own.arguments))
        self._copies = [aligned_zeros(each.size, each.dtype).reshape(each.shape) for each in own.arguments]
        job = [number for copy in self._copies for number in (copy.ctypes.data, *copy.shape, *copy.strides)]
        super().__init__(own.threads, self.kernel.address, job)
        self.most_work = own.most_work
        self.least_work = min(self.least_work, self.most_work)

    def reset(self, work: int) -> None:
        for copy, argument in zip(self._copies, self._own.arguments, strict=True):
            np.copyto(copy, argument)

    def verify(self, work: int) -> None:
        self._own.verify(work, [copy if copy.ndim else copy[()] for copy in self._copies])
