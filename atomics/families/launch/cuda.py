"""Launch a one-thread kernel through CuPy, and perhaps wait for it: the host's seconds for each."""

from time import perf_counter

import cupy
import numpy as np
from cupy.cuda import runtime

from atomics.backends.cuda import CudaBackend
from atomics.backends.cuda.compiler import Binary, compile_source, kernel_source
from atomics.backends.cuda.device import load_kernel
from atomics.backends.workload import HOST_CONTROLS, Workload
from atomics.errors import WrongResult
from atomics.model import Params

KERNEL = "count_launch"


def compile_launch(architecture: int) -> Binary:
    return compile_source(kernel_source("launch.cu"), architecture)


class CudaLaunch(Workload):
    """Has no listing: the time goes to CuPy and the driver, so an unchanged kernel would prove nothing."""

    in_laps = has_floor = True
    least_work = 16
    most_work = 512  # with many more the launch queue fills, and a launch waits for the GPU
    controls = (*HOST_CONTROLS, "gpu")

    def __init__(self, backend: CudaBackend, params: Params) -> None:
        self.stream = backend.device.stream
        self.kernel = load_kernel(compile_launch(backend.device.architecture), KERNEL)
        self.launches = cupy.empty(1, np.uint32)
        waits = {"none": None, "stream": self.stream.synchronize, "device": runtime.deviceSynchronize}
        self.wait = waits[str(params["wait"])]
        self._idle_at_end = False

    def reset(self, work: int) -> None:
        self.launches.data.memset_async(0, self.launches.nbytes, self.stream)
        self.stream.synchronize()

    def run(self, work: int) -> float:
        kernel, wait, one, arguments = self.kernel, self.wait, (1,), (self.launches,)
        start = perf_counter()
        for _ in range(work):
            kernel(one, one, arguments)
            if wait:
                wait()
        elapsed = perf_counter() - start
        self._idle_at_end = self.stream.done
        self.stream.synchronize()
        return elapsed

    def verify(self, work: int) -> None:
        if (launches := int(self.launches.get()[0])) != work:
            raise WrongResult(f"{launches} kernels ran, not {work}")
        if self.wait and not self._idle_at_end:
            raise WrongResult("a kernel was still queued after the synchronise")
