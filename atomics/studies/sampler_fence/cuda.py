"""The sampler's fences, against kernels in flight on a GPU."""

import cupy
import numpy as np
from cupy.cuda import runtime

from atomics.backends.cuda import CudaBackend
from atomics.backends.cuda.compiler import Binary, compile_source, kernel_source
from atomics.backends.cuda.device import load_kernel
from atomics.backends.workload import HOST_CONTROLS
from atomics.model import Params
from atomics.studies.sampler_fence.sampled_kernels import KERNEL_NANOSECONDS, SampledKernels


def compile_sampled(architecture: int) -> Binary:
    return compile_source(kernel_source("sampled.cu"), architecture)


class CudaSampler(SampledKernels):
    controls = (*HOST_CONTROLS, "gpu")

    def __init__(self, backend: CudaBackend, params: Params) -> None:
        self._kernel = load_kernel(compile_sampled(backend.device.architecture), "sampled")
        finished = np.frombuffer(cupy.cuda.alloc_pinned_memory(8), np.int64, 1)
        super().__init__(params, finished)
        self._arguments = np.uintp(finished.ctypes.data), np.uint64(KERNEL_NANOSECONDS)

    def launch(self) -> None:
        self._kernel((1,), (1,), self._arguments)

    def wait(self) -> None:
        runtime.deviceSynchronize()  # what a global fence is in Kokkos

    def close(self) -> None:
        self.wait()  # no kernel may outlive the memory that it writes
