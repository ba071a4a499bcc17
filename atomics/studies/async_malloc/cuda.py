"""Allocate and free as Kokkos does: the host's seconds for a pair, and whether CUDA IPC can share the memory."""

from collections.abc import Callable
from contextlib import ExitStack

from atomics.backends.cuda import CudaBackend
from atomics.errors import Unsupported
from atomics.families.alloc.cuda import CudaAlloc
from atomics.model import Params
from atomics.studies.async_malloc import ipc
from atomics.studies.async_malloc.kokkos_allocator import KokkosAllocator, is_pooled


class KokkosMalloc(CudaAlloc):
    @classmethod
    def unsupported(cls, backend: CudaBackend, params: Params) -> str | None:
        return super().unsupported(backend, _as_alloc(params))

    def __init__(self, backend: CudaBackend, params: Params) -> None:
        self.variant, self.neighbours = str(params["variant"]), params.get("neighbours") == "yes"
        size = int(params["bytes"] or 0)
        if self.neighbours and 4 * size > backend.device.free_bytes():
            raise Unsupported("the size and its neighbours do not fit in this GPU's free memory")
        self.handover = ipc.handovers(backend.device)[self.variant if is_pooled(self.variant, size) else "off"]
        if not self.handover.shared:
            self.warnings = (f"CUDA IPC {self.handover}",)
        super().__init__(backend, _as_alloc(params))

    def counters(self, work: int) -> dict[str, float]:
        error = {} if self.handover.code is None else {"ipc_error": self.handover.code}
        return {"pooled": int(self.allocator == "async"), "ipc_shared": int(self.handover.shared), **error}

    def _open(self, undo: ExitStack, threshold: int) -> tuple[Callable[[], int], Callable[[int], object]]:
        allocator = KokkosAllocator(self.device, self.variant, self.size, undo)
        if self.neighbours:
            # Both allocators carve small requests out of blocks, and give back only a block that is empty.
            undo.callback(allocator.free, allocator.allocate())
            gap = allocator.allocate()
            undo.callback(allocator.free, allocator.allocate())
            allocator.free(gap)
        return allocator.allocate, allocator.free


def _as_alloc(params: Params) -> Params:
    pooled = is_pooled(str(params["variant"]), int(params["bytes"] or 0))
    return {"allocator": "async" if pooled else "sync", "bytes": params["bytes"]}
