"""Microbenchmarks for atomics and memory on CPU threads and CUDA. The public API is in docs/own-benches.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from atomics.backends.cpu.kernels.public import fetch_add
    from atomics.backends.own import CudaKernel, NumbaKernel
    from atomics.store.frame import load

__all__ = ["CudaKernel", "NumbaKernel", "fetch_add", "load"]
_HOMES = {
    "CudaKernel": "backends.own",
    "NumbaKernel": "backends.own",
    "fetch_add": "backends.cpu.kernels.public",
    "load": "store.frame",
}


def __getattr__(name: str) -> Any:
    """On first use, because every pytest session in the environment imports this package."""
    if name not in _HOMES:
        raise AttributeError(f"module 'atomics' has no attribute {name!r}")
    return getattr(import_module(f"atomics.{_HOMES[name]}"), name)
