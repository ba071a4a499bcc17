"""The header's kernels, compiled on first use and launched through the driver, so that torch needs no CuPy."""

import ctypes
import struct
import sys
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from atomics.audit import nvrtc
from atomics.scattering import HEADER
from atomics.scattering.plan import BLOCK, plan_for
from atomics.toolchain.cache import cached
from atomics.toolchain.logged import run_logged

C_TYPES = {"int32": "int", "int64": "long long", "float32": "float", "float64": "double"}
_JOB = struct.Struct("3Q4q3I4x")  # a ScatterJob
_MULTIPROCESSORS, _MAJOR, _MINOR, _MOST_SHARED, _ALLOW_SHARED = 16, 75, 76, 97, 8


def compile_kernels(architecture: str, dtype: str, index: str) -> Path:
    source = HEADER.read_text() + HEADER.with_name("entry.cu").read_text()
    flags = [f"-arch={architecture}", "-std=c++17", f"-DVALUE={C_TYPES[dtype]}", f"-DINDEX={C_TYPES[index]}"]

    def build(folder: Path) -> None:
        (folder / "kernels.cu").write_text(source)
        command = [sys.executable, "-P", nvrtc.__file__, *flags, "kernels.cu", "-o", "kernels.cubin"]
        remedy = "install the NVRTC that suits this GPU"
        run_logged(command, folder / "log.txt", what="compiling scatter_add", remedy=remedy, cwd=folder)

    return cached("scatter", [source, *flags], build) / "kernels.cubin"


@cache
class Launcher:
    """For one GPU, in the context that CuPy and torch share, and for one pair of types."""

    def __init__(self, number: int, dtype: str, index: str) -> None:
        self._driver: Any = ctypes.CDLL("libcuda.so.1")
        self._driver.cuLaunchKernel.argtypes = c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p
        self._size, self._context, device = int(dtype[-2:]) // 8, c_void_p(), c_int()
        self._call("cuDeviceGet", byref(device), number)
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), device)

        def attribute(which: int) -> int:
            self._call("cuDeviceGetAttribute", byref(value := c_int()), which, device)
            return value.value

        self._gpu = attribute(_MULTIPROCESSORS), attribute(_MOST_SHARED)
        image = compile_kernels(f"sm_{attribute(_MAJOR)}{attribute(_MINOR)}", dtype, index).read_bytes()
        self._kernels = c_void_p(), c_void_p()
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            self._call("cuModuleLoadData", byref(module := c_void_p()), image)
            for kernel, name in zip(self._kernels, (b"in_cache", b"in_copies"), strict=True):
                self._call("cuModuleGetFunction", byref(kernel), module, name)
                self._call("cuFuncSetAttribute", kernel, _ALLOW_SHARED, self._gpu[1])
        finally:
            self._call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def launch(self, stream: int, slots: int, *job: int) -> None:
        """`job` is the three addresses, the count and the three strides."""
        blocks, shared, direct, parts = plan_for(job[3], slots, self._size, *self._gpu)
        driver, current, arguments = self._driver, c_void_p(), c_char_p(_JOB.pack(*job, slots, direct, parts))
        driver.cuCtxGetCurrent(byref(current))
        if is_foreign := current.value != self._context.value:  # another GPU's, or none yet in this thread
            driver.cuCtxPushCurrent_v2(self._context)
        kernel = self._kernels[direct == slots]
        status = driver.cuLaunchKernel(kernel, blocks, 1, 1, BLOCK, 1, 1, shared, stream, byref(arguments), None)
        if is_foreign:
            driver.cuCtxPopCurrent_v2(byref(current))
        if status:
            self._fail("cuLaunchKernel", status)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            self._fail(function, status)

    def _fail(self, function: str, status: int) -> None:
        self._driver.cuGetErrorName(status, byref(name := c_char_p()))
        raise RuntimeError(f"scatter_add: {function} failed with {(name.value or b'an unknown error').decode()}")
