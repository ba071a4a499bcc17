"""The CUDA calls of Kokkos::CudaSpace's allocate and deallocate, given no execution space instance."""

from contextlib import ExitStack

from cupy.cuda import runtime

from atomics.backends.cuda.device import Device
from atomics.families.alloc.cuda import KEEP_EVERYTHING

LEAST_POOLED_BYTES = 40_000  # Kokkos' memory_threshold_g


def is_pooled(variant: str, size: int) -> bool:
    """Whether Kokkos would take this allocation from cudaMallocAsync."""
    return variant != "off" and size >= LEAST_POOLED_BYTES


class KokkosAllocator:
    """Allocations of one size. `undo` puts the device's pool back as it was."""

    def __init__(self, device: Device, variant: str, size: int, undo: ExitStack) -> None:
        self.size, self.pooled, self._stream = size, is_pooled(variant, size), device.stream.ptr
        if self.pooled:
            pool, setting = runtime.deviceGetMemPool(device.number), runtime.cudaMemPoolAttrReleaseThreshold
            undo.callback(runtime.memPoolTrimTo, pool, 0)
            undo.callback(runtime.memPoolSetAttribute, pool, setting, runtime.memPoolGetAttribute(pool, setting))
            runtime.memPoolSetAttribute(pool, setting, KEEP_EVERYTHING if variant == "retained" else 0)

    def allocate(self) -> int:
        if not self.pooled:
            return int(runtime.malloc(self.size))
        address: int = runtime.mallocAsync(self.size, self._stream)
        runtime.deviceSynchronize()
        return address

    def free(self, address: int) -> None:
        if self.pooled:
            runtime.deviceSynchronize()
            runtime.freeAsync(address, self._stream)
            runtime.deviceSynchronize()
        else:
            runtime.free(address)
