"""One GPU: its facts, its stream, and the timer."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from atomics.backends.cuda.compiler import Binary, compile_source, kernel_source, nvrtc_version

# Far longer than queueing takes. It ends the wait if a launch itself blocks, as a kernel's first one can.
HOLD_LIMIT_SECONDS = 0.05
COPY_BYTES = 1 << 30


class Device:
    """All work goes to its own stream, CuPy's included."""

    def __init__(self, number: int) -> None:
        runtime.setDevice(number)
        properties = runtime.getDeviceProperties(number)
        self.number = number
        self.name: str = properties["name"].decode()
        self.architecture: int = 10 * properties["major"] + properties["minor"]
        self.multiprocessors: int = properties["multiProcessorCount"]
        self.resident_threads: int = self.multiprocessors * properties["maxThreadsPerMultiProcessor"]
        self.total_bytes: int = properties["totalGlobalMem"]
        self.shared_bytes: int = properties["sharedMemPerMultiprocessor"]
        self.cache_bytes: int = properties["l2CacheSize"]
        self.has_memory_pools = bool(runtime.deviceGetAttribute(runtime.cudaDevAttrMemoryPoolsSupported, number))
        self.stream = cupy.cuda.Stream(non_blocking=True)

    def make_current(self) -> None:
        """For this thread. Any other code may have changed either, if only by leaving a `with stream` block."""
        runtime.setDevice(self.number)
        self.stream.use()

    def versions(self) -> dict[str, str]:
        def dotted(version: int) -> str:
            return f"{version // 1000}.{version % 1000 // 10}"

        return {
            "cuda driver": dotted(runtime.driverGetVersion()),
            "cuda runtime": dotted(runtime.runtimeGetVersion()),
            "nvrtc": "{}.{}".format(*nvrtc_version()),
            "cupy": cupy.__version__,
        }

    def free_bytes(self) -> int:
        return int(runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes())

    def threads_that_fit(self, kernel: Any, block: int, shared_bytes: int = 0) -> int:
        blocks = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(kernel.kernel.ptr, block, shared_bytes)
        return int(blocks * block * self.multiprocessors)

    def time(self, enqueue: Callable[[], object]) -> float:
        """The GPU's seconds for what `enqueue` launches.

        The events and the work wait behind a blocking kernel until all are queued, so the host's launch time
        is not in the figure.
        """
        start, end = self._events
        self.hold(HOLD_LIMIT_SECONDS)
        try:
            start.record(self.stream)
            enqueue()
            end.record(self.stream)
        finally:
            self._released[0] = 1
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end)) * 1e-3

    def hold(self, seconds: float) -> None:
        """Launch a kernel that runs for this long, unless `time` releases it."""
        self._released[0] = 0
        arguments = np.uintp(self._released.ctypes.data), np.uint64(seconds * 1e9)
        self.support("hold")((1,), (1,), arguments)

    def empty_cache(self) -> None:
        """Fill L2 with clean lines of nothing.

        How much of an input of about L2's size stays cached depends on its physical pages, and so on the process.
        """
        arguments = self._ballast, np.uint64(self._ballast.nbytes // 16)
        self.support("read_all")((8 * self.multiprocessors,), (256,), arguments)

    def fill(self, byte: int, *arrays: Any) -> None:
        for array in arrays:
            array.data.memset_async(byte, array.nbytes, self.stream)

    def equal(self, left: Any, right: Any) -> bool:
        """Whether two arrays of one size hold the same bits."""
        words = left.nbytes // 4
        count = cupy.zeros(1, np.uint64)
        blocks = min(-(-words // 256), 4 * self.multiprocessors)
        self.support("count_equal")((blocks,), (256,), (left, right, np.uint64(words), count))
        return bool(count.get()[0] == words)

    def support(self, name: str) -> Any:
        return load_kernel(self._support, name)

    @cached_property
    def copy_bandwidth(self) -> float:
        """Bytes read and written in a second, at best, by a copy far larger than the cache."""
        size = min(COPY_BYTES, self.free_bytes() // 4)
        source, target = cupy.empty(size, np.uint8), cupy.empty(size, np.uint8)
        copy = partial(target.data.copy_from_device_async, source.data, size, self.stream)
        return 2 * size / min(self.time(copy) for _ in range(4))

    @cached_property
    def _support(self) -> Binary:
        return compile_source(kernel_source("support.cu"), self.architecture)

    @cached_property
    def _ballast(self) -> Any:
        self.fill(0, memory := cupy.empty(3 * self.cache_bytes, np.uint8))
        return memory

    @cached_property
    def _events(self) -> tuple[Any, Any]:
        return cupy.cuda.Event(), cupy.cuda.Event()

    @cached_property
    def _released(self) -> Any:
        return np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.int32, 1)


@cache
def load_kernel(binary: Binary, name: str) -> Any:
    return cupy.RawModule(path=str(binary.cubin)).get_function(name)
