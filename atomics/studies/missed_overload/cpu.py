"""The packed pair counter on CPU threads."""

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.compiler import load_kernel
from atomics.backends.cpu.team import TeamWorkload, aligned_zeros
from atomics.backends.placement import HostPlacement
from atomics.model import Params
from atomics.studies.missed_overload import reservation


class CpuReserve(TeamWorkload):
    def __init__(self, backend: CpuBackend, params: Params) -> None:
        threads, self._between = int(params["threads"] or 1), int(params["between"] or 0)
        self.most_work = reservation.MOST_TUPLES // threads
        self.kernel = load_kernel(f"{__package__}.kernels.reserve:reserve", str(params["variant"]))
        self._placement = HostPlacement()
        self._arena = aligned_zeros(1 + self._placement.spare_bytes // 8, np.int64)
        self._seen = aligned_zeros(reservation.MOST_TUPLES, np.int64)
        super().__init__(threads, self.kernel.address, [0, self._seen.ctypes.data, self._between])
        self.least_work = min(self.least_work, self.most_work)

    def reset(self, work: int) -> None:
        self._counter = self._placement.within(self._arena, self._arena.ctypes.data, 1)
        self._counter[0], self.job[0] = 0, self._counter.ctypes.data
        self._seen[: work * self.threads] = 0

    def verify(self, work: int) -> None:
        reservation.check(int(self._counter[0]), self._seen[: work * self.threads], self._between)
