"""What this machine can measure, and how well."""

from collections.abc import Iterator
from typing import cast

from atomics.backends import open_backends
from atomics.backends.cuda import CudaBackend
from atomics.codegen.nvidia import find_tool
from atomics.machine import cpu, noise, software
from atomics.model import Check


def checkup(device: int | None) -> Iterator[Check]:
    backends = open_backends(device)
    yield Check("cpu", "ok", f"{cpu.hardware()['cpu']}, {len(cpu.allowed_cores())} cores allowed")
    yield Check("software", "ok", _listed(software.environment() | backends["cpu"].environment()))
    if obstacle := backends["cuda"].unavailable():
        yield Check("cuda", "missing", "the CUDA cases are skipped", obstacle)
    else:
        yield Check("cuda", "ok", _listed(backends["cuda"].hardware() | backends["cuda"].environment()))
        yield _ipc(cast(CudaBackend, backends["cuda"]))
    if nvdisasm := find_tool("nvdisasm"):
        yield Check("nvdisasm", "ok", nvdisasm)
    else:
        yield Check("nvdisasm", "missing", "GPU mechanisms will be unknown", "pip install nvidia-cuda-nvdisasm")
    for hazard in noise.hazards():
        yield Check("timings", "noisy", *hazard)


def _ipc(backend: CudaBackend) -> Check:
    from atomics.backends.cuda.ipc import handovers

    results = handovers(backend.device)
    detail = "; ".join(dict.fromkeys(map(str, results.values())))
    if not results["off"].shared:
        return Check("cuda ipc", "missing", detail, "if MPI fails on device buffers here, turn its CUDA IPC off")
    if all(result.shared for result in results.values()):
        return Check("cuda ipc", "ok", detail)
    remedy = "for MPI that uses CUDA IPC, build Kokkos with -DKokkos_ENABLE_IMPL_CUDA_MALLOC_ASYNC=OFF"
    return Check("cuda ipc", "ok", detail, remedy)


def _listed(facts: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in facts.items())
