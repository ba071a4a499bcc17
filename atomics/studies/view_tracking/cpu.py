"""Passing a reference-counted handle, modelled on Kokkos' View: the seconds for a copy, one read and the release."""

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.shared_library import CppWorkload, build_library
from atomics.backends.cpu.team import aligned_zeros
from atomics.backends.placement import HostPlacement
from atomics.errors import WrongResult
from atomics.model import Params

FLAGS = (
    # As in a statically linked program: a shared library would add a PLT stub and __tls_get_addr to some variants.
    "-fvisibility=hidden",
    "-ftls-model=initial-exec",
    "-fno-lto",
    "-fno-exceptions",
    "-fno-stack-protector",
    # The loops take a few cycles, so where each one starts would show.
    "-falign-functions=64",
    "-falign-loops=64",
)
EXTENT = 64
UNCOUNTED = 1  # as in handle.cpp
TALLY_WORDS = 16
MOST_REFERENCES = 1 << 31  # they are tallied in half of the count's word


class HandleCopy(CppWorkload):
    target_seconds = 0.001

    def __init__(self, backend: CpuBackend, params: Params) -> None:
        threads = int(params["threads"] or 1)
        self.by_value, self.counted = params["variant"] != "const_reference", params["handle"] == "counted"
        self.most_work = min(self.most_work, MOST_REFERENCES // threads)
        self.timings_per_round = 2 if self.counted and self.by_value and threads > 1 else 1
        self._library = build_library("handle.cpp", "handle_tracking.cpp", flags=FLAGS)
        self._function = f"{params['variant']}_{'unmanaged' if params['handle'] == 'unmanaged' else 'managed'}"
        self._placement = HostPlacement()
        self._arena = aligned_zeros(1 + self._placement.spare_bytes // 8, np.int64)
        self.data = aligned_zeros(EXTENT, np.int64)
        self.data[:] = np.arange(1, EXTENT + 1)
        self.tallies = aligned_zeros(threads * TALLY_WORDS, np.int64).reshape(threads, -1)
        job = [0, self.data.ctypes.data, EXTENT - 1, self.tallies.ctypes.data, True]
        super().__init__(threads, self._library.address(self._function), job)

    def reset(self, work: int) -> None:
        self.count = self._placement.within(self._arena, self._arena.ctypes.data, 1)
        self.count[0] = 1 + self.threads * self.counted  # the owner's, and one that each thread takes over
        self.job[0] = self.count.ctypes.data | (0 if self.counted else UNCOUNTED)
        self.tallies[:] = 0

    def verify(self, work: int) -> None:
        passes, rest = divmod(work, EXTENT)
        if (self.tallies[:, 0] != (passes * EXTENT * (EXTENT + 1) + rest * (rest + 1)) // 2).any():
            raise WrongResult("a thread read the wrong values through its handles")
        copies = work * self.by_value
        if (self.tallies[:, 1] != copies).any():
            raise WrongResult(f"a thread did not make exactly {copies} copies")
        taken, live = divmod(int(self.count[0]), 1 << 32)
        expected = copies * self.threads * self.counted
        if (taken, live) != (expected, 1):
            raise WrongResult(f"{taken} references were taken and {live} are left, not {expected} and 1")
