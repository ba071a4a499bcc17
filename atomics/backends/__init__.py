"""Where cases run. A new backend is one folder and one line in `open_backends`."""

from atomics.backends.cpu import CpuBackend
from atomics.backends.cuda import CudaBackend
from atomics.backends.workload import Backend


def open_backends(device: int | None = None) -> dict[str, Backend]:
    """Nothing heavy is imported or started until a backend is asked something."""
    return {"cpu": CpuBackend(), "cuda": CudaBackend(device)}
