"""The threads of one block increment a counter in shared memory."""

import cupy
import numpy as np

from atomics.backends.cuda import CudaBackend
from atomics.backends.cuda.compiler import Binary, compile_source, kernel_source
from atomics.backends.cuda.device import load_kernel
from atomics.backends.workload import DeviceWorkload
from atomics.errors import WrongResult
from atomics.model import Code, Params

LARGEST_BLOCK = 1024


def compile_counter(variant: str, architecture: int) -> Binary:
    return compile_source(kernel_source("increment.cuh", "counter.cu"), architecture, VARIANT=variant)


class CudaCounter(DeviceWorkload):
    most_work = 1 << 20  # the largest block's total still fits an int

    @classmethod
    def unsupported(cls, backend: CudaBackend, params: Params) -> str | None:
        if int(params["threads"] or 0) > LARGEST_BLOCK:
            return f"at most {LARGEST_BLOCK} threads, one block, can share a counter in shared memory"
        return None

    def __init__(self, backend: CudaBackend, params: Params) -> None:
        self.device = backend.device
        self.threads = int(params["threads"] or 0)
        self.binary = compile_counter(str(params["variant"]), self.device.architecture)
        self.kernel = load_kernel(self.binary, "count")
        self.total = cupy.empty(1, np.int32)

    def reset(self, work: int) -> None:
        self.total.data.memset_async(0, self.total.nbytes, self.device.stream)

    def run(self, work: int) -> float:
        return self.device.time(lambda: self.kernel((1,), (self.threads,), (self.total, np.int32(work))))

    def verify(self, work: int) -> None:
        if (total := int(self.total.get()[0])) != work * self.threads:
            raise WrongResult(f"the counter reads {total} after {work * self.threads} increments")

    def code(self) -> Code:
        return self.binary.code("count")
