"""The controls for cases that run on the host."""

import numpy as np

from atomics.backends.cpu.compiler import load_kernel
from atomics.backends.cpu.team import TeamWorkload, aligned_zeros
from atomics.backends.placement import HostPlacement
from atomics.errors import WrongResult

MULTIPLIER = 69069


class Core(TeamWorkload):
    """Multiplications that wait for each other: how fast a core runs."""

    least_work = most_work = 1 << 18

    def __init__(self) -> None:
        self._state = aligned_zeros(1, np.int64)
        super().__init__(1, load_kernel("controls.chain").address, [self._state.ctypes.data])

    def reset(self, work: int) -> None:
        self._state[0] = 1

    def verify(self, work: int) -> None:
        if self._state[0] != pow(MULTIPLIER, work, 1 << 32):
            raise WrongResult("the control's product is wrong")


class CacheLine(TeamWorkload):
    """Two threads pass a count to and fro: how far apart the cores are, which a hypervisor changes at will."""

    least_work = most_work = 1 << 12

    def __init__(self) -> None:
        self._placement = HostPlacement()
        self._arena = aligned_zeros(1 + self._placement.spare_bytes // 8, np.int64)
        super().__init__(2, load_kernel("controls.ring").address, [0, 2])

    def reset(self, work: int) -> None:
        self._token = self._placement.within(self._arena, self._arena.ctypes.data, 1)
        self._token[0], self.job[0] = 0, self._token.ctypes.data

    def verify(self, work: int) -> None:
        if self._token[0] != work * self.threads:
            raise WrongResult("the control's count is wrong")
