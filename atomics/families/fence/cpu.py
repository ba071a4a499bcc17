"""`std::atomic_thread_fence` between a store and a load. Threads work in pairs, each loading what the other stores."""

import numpy as np
from numpy.typing import NDArray

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.shared_library import CppWorkload, build_library
from atomics.backends.cpu.team import aligned_zeros
from atomics.backends.placement import HostPlacement
from atomics.errors import WrongResult
from atomics.model import Params

FLAG_WORDS = 32  # as in fence.cpp


def reorderings(first: NDArray[np.int32], second: NDArray[np.int32]) -> int:
    """At how many of its steps `first` missed a store of `second`, which then missed that step's store too.

    Each array holds what a thread loaded after storing 1, 2, 3 and so on. A seq_cst fence forbids this outcome.
    """
    (steps,) = np.nonzero(first < len(second))
    return int(np.count_nonzero(second[first[steps]] <= steps))


class CpuFence(CppWorkload):
    most_work = 1 << 17  # what a thread loaded stays in its cache

    def __init__(self, backend: CpuBackend, params: Params) -> None:
        threads = int(params["threads"] or 1)
        self.order, self.in_laps, self.has_floor = params["order"], True, threads == 1
        self.timings_per_round = 4 if threads > 1 else 1
        self._library = build_library("fence.cpp", flags=("-falign-loops=64",))
        self._function = f"fence_{self.order}"
        self._placement = HostPlacement()
        self._words = (threads + threads % 2) * FLAG_WORDS  # a thread with no partner loads a flag that stays 0
        self._arena = aligned_zeros(self._words + self._placement.spare_bytes // 4, np.int32)
        self.seen = aligned_zeros(threads * self.most_work, np.int32).reshape(threads, -1)
        super().__init__(threads, self._library.address(self._function), [0, self.seen.ctypes.data, self.most_work])

    def reset(self, work: int) -> None:
        self.flags = self._placement.within(self._arena, self._arena.ctypes.data, self._words)[::FLAG_WORDS]
        self.flags[:] = 0
        self.seen[:, :work] = -1
        self.job[0] = self.flags.ctypes.data

    def verify(self, work: int) -> None:
        if (self.flags[: self.threads] != work).any():
            raise WrongResult("a thread's last store is missing")
        seen = self.seen[:, :work]
        for thread, loads in enumerate(seen):
            if loads[0] < 0 or loads[-1] > self.flags[thread ^ 1] or (loads[1:] < loads[:-1]).any():
                raise WrongResult(f"thread {thread} did not load its partner's values in the order they were stored")
        if self.order == "seq_cst" and (count := sum(map(reorderings, seen[::2], seen[1::2]))):
            raise WrongResult(f"{count} loads passed a store across a seq_cst fence")
