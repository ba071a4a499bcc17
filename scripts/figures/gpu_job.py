"""One of our GPU cases, opened up so that a peer can take its turn on the same arrays."""

from collections.abc import Callable
from typing import Self

import numpy as np

from atomics.backends.cuda import CudaBackend
from atomics.families.atomic.cuda import CudaAtomic


def open_gpu() -> tuple[CudaBackend, str]:
    """The backend, and its hardware in words."""
    backend = CudaBackend()
    if reason := backend.unavailable():
        raise SystemExit(reason)
    versions = backend.device.versions()
    return backend, f"{backend.device.name}, CUDA {versions['cuda runtime']}, CuPy {versions['cupy']}"


class GpuJob(CudaAtomic):
    @property
    def locks_address(self) -> int:
        return int(self._locks.data.ptr)

    def rewind(self) -> None:
        """The state that `reset` leaves, without moving the slots or the values."""
        self.device.empty_cache()
        for warm in (self.slots, self._locks):
            warm.data.memset_async(0, warm.nbytes, self.device.stream)

    def verified(self, work: int, run: Callable[[], float]) -> float:
        """The seconds that `run` reports, if it left the right sums in the slots."""
        self.rewind()
        seconds = run()
        self.verify(work)
        return seconds

    def borrow_arrays(self, owner: Self) -> None:
        self.slots, self.indices, self.values = owner.slots, owner.indices, owner.values

    def launch(self, work: int) -> None:
        """The launch that `run` times, for another timer."""
        counts = np.uint32(self.threads), np.uint32(work * self.threads)
        arguments = self.slots, self.indices, self.values, *counts, self._locks, self._tallies
        launch = (self.blocks,), (self.block,), (*arguments, np.uint32(self.scatter.slots))
        self.kernel(*launch, shared_mem=self.shared_bytes)
