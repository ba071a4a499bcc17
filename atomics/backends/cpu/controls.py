"""The controls for cases that run on the host."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from atomics.backends.cpu.compiler import load_kernel
from atomics.backends.cpu.team import PROBE_ROWS, TeamWorkload, aligned_zeros
from atomics.errors import WrongResult

MULTIPLIER = 69069
WORDS = 512


class Core(TeamWorkload):
    """Multiplications that wait for each other: how fast a core runs."""

    least_work = most_work = 1 << 18
    has_floor = True

    def __init__(self) -> None:
        self._state = aligned_zeros(1, np.int64)
        super().__init__(1, load_kernel("controls.chain").address, [self._state.ctypes.data])

    def reset(self, work: int) -> None:
        self._state[0] = 1

    def verify(self, work: int) -> None:
        if self._state[0] != pow(MULTIPLIER, work, 1 << 32):
            raise WrongResult("the control's product is wrong")


class Throughput(TeamWorkload):
    """Independent increments: how much of a core its other hardware thread leaves. A chain needs too little to tell."""

    least_work = most_work = 1 << 19
    has_floor = True

    def __init__(self) -> None:
        self._words = aligned_zeros(WORDS, np.int64)
        super().__init__(1, load_kernel("controls.counting").address, [self._words.ctypes.data])

    def reset(self, work: int) -> None:
        self._words[:] = 0

    def verify(self, work: int) -> None:
        if self._words.sum() != work:
            raise WrongResult("the control's count is wrong")


class Memory(TeamWorkload):
    """Reads as much as a case's inputs hold: how much of the shared cache and the memory other work leaves."""

    least_work = most_work = (12 << 20) // 8

    def __init__(self) -> None:
        super().__init__(1, load_kernel("controls.reading").address, [_ones(self.most_work).ctypes.data, 0])

    def reset(self, work: int) -> None:
        self.job[1] = 0

    def verify(self, work: int) -> None:
        if self.job[1] != work:
            raise WrongResult("the control's sum is wrong")


class CacheLine(TeamWorkload):
    """Two threads write their own words of the same lines: how far apart their cores are."""

    least_work = most_work = 1 << 14

    def __init__(self) -> None:
        self._words = aligned_zeros(8 * PROBE_ROWS, np.int64)
        super().__init__(2, load_kernel("controls.false_sharing").address, [self._words.ctypes.data, 8])

    def reset(self, work: int) -> None:
        self._words[:] = 0

    def verify(self, work: int) -> None:
        if self._words.sum() != work * self.threads:
            raise WrongResult("the control's count is wrong")


@cache
def _ones(count: int) -> NDArray[np.int64]:
    return np.ones(count, np.int64)
