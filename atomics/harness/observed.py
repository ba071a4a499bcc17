"""What a Kokkos tool is told of a case on our own backends. Every callback is outside the timed part."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from atomics.backends.cuda import CudaBackend
from atomics.backends.workload import Backend, Block, Workload
from atomics.kokkos.tools_interface import CUDA, DEVICE_SHIFT, OPENMP, SERIAL, Tool


@contextmanager
def observed(tool: Tool, name: str, workload: Workload, backend: Backend | None) -> Iterator[None]:
    """The case is a region, each call of `workload.run` a kernel, and each of its arrays an allocation."""
    labels: dict[Block, str] = {}
    timed = workload.run

    def hold(blocks: dict[Block, str]) -> None:
        for block in [block for block in labels if block not in blocks]:
            tool.freed(block.space, labels.pop(block), block.address, block.size)
        for block, label in blocks.items():
            if block not in labels:
                labels[block] = label
                tool.allocated(block.space, label, block.address, block.size)

    def run(work: int) -> float:
        hold(_arrays(workload))
        with tool.kernel(f"atomics::{name}"):
            seconds = timed(work)
        tool.fence("atomics::before_check")
        for block in workload.timed_allocations():
            tool.allocated(block.space, "atomics::timed", block.address, block.size)
            tool.freed(block.space, "atomics::timed", block.address, block.size)
        return seconds

    if isinstance(backend, CudaBackend):
        tool.device, tool.wait = CUDA | backend.device.number << DEVICE_SHIFT, backend.device.stream.synchronize
    else:  # a host workload has joined its threads when `run` returns
        tool.device, tool.wait = OPENMP if workload.threads > 1 else SERIAL, lambda: None
    if not workload.calls_tool:
        vars(workload)["run"] = run
    with tool.region(name):
        try:
            yield
        finally:
            vars(workload).pop("run", None)
            hold({})


def _arrays(workload: Workload) -> dict[Block, str]:
    """The memory behind the NumPy and CuPy arrays that it holds, each labelled by its first attribute."""
    blocks: dict[Block, str] = {}
    for attribute, array in vars(workload).items():
        on_host = isinstance(array, np.ndarray)
        if on_host or (type(array).__module__, type(array).__name__) == ("cupy", "ndarray"):
            while isinstance(array.base, type(array)):
                array = array.base
            space, address = ("Host", array.ctypes.data) if on_host else ("Cuda", array.data.ptr)
            if array.nbytes:
                blocks.setdefault(Block(space, address, array.nbytes), f"atomics::{attribute.lstrip('_')}")
    return blocks
