"""A user's CUDA kernel."""

import cupy
import numpy as np

from atomics.backends.cuda import CudaBackend
from atomics.backends.cuda.compiler import compile_source
from atomics.backends.cuda.device import load_kernel
from atomics.backends.workload import DeviceWorkload
from atomics.families.own.subjects import CudaKernel
from atomics.model import Code


class OwnWorkload(DeviceWorkload):
    def __init__(self, backend: CudaBackend, own: CudaKernel) -> None:
        self._device, self._own = backend.device, own
        self.threads, self.most_work = own.threads, own.most_work
        self._binary = compile_source(own.source, self._device.architecture)
        try:
            self._kernel = load_kernel(self._binary, own.name)
        except cupy.cuda.driver.CUDADriverError as error:
            raise ValueError(f'the source has no extern "C" __global__ function {own.name}: {error}') from error
        self._hosts = [np.array(each, order="C") if isinstance(each, np.ndarray) else each for each in own.arguments]
        self._arguments = [cupy.asarray(each) if isinstance(each, np.ndarray) else each for each in self._hosts]

    def reset(self, work: int) -> None:
        for argument, host in zip(self._arguments, self._hosts, strict=True):
            if isinstance(host, np.ndarray):
                argument.set(host)
        self._device.empty_cache()

    def run(self, work: int) -> float:
        launch = (self.threads // self._own.block,), (self._own.block,), (np.int32(work), *self._arguments)
        return self._device.time(lambda: self._kernel(*launch))

    def verify(self, work: int) -> None:
        self._own.verify(work, [each.get() if isinstance(each, cupy.ndarray) else each for each in self._arguments])

    def code(self) -> Code:
        return self._binary.code(self._own.name)
