"""Where cases run. A new backend is one folder and one line in `open_backends`."""

from pathlib import Path

from atomics.backends.cpu import CpuBackend
from atomics.backends.cuda import CudaBackend
from atomics.backends.kokkos import KokkosBackend
from atomics.backends.workload import Backend


def open_backends(device: int | None = None, kokkos: str | None = None) -> dict[str, Backend]:
    """Nothing heavy is imported or started until a backend is asked something."""
    backends: dict[str, Backend] = {"cpu": CpuBackend(), "cuda": CudaBackend(device)}
    return backends if kokkos is None else backends | {"kokkos": KokkosBackend(Path(kokkos), device)}
