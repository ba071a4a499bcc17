"""What this machine can measure, and how well."""

from collections.abc import Iterator

from atomics.backends import open_backends
from atomics.codegen.llvm import find_llvm_tool
from atomics.codegen.nvidia import find_tool
from atomics.machine import cpu, noise, software
from atomics.model import Check
from atomics.studies import all_studies


def checkup(device: int | None) -> Iterator[Check]:
    backends = open_backends(device)
    yield Check("cpu", "ok", f"{cpu.hardware()['cpu']}, {len(cpu.allowed_cores())} cores allowed")
    yield Check("software", "ok", _listed(software.environment() | backends["cpu"].environment()))
    if obstacle := backends["cuda"].unavailable():
        yield Check("cuda", "missing", "the CUDA cases are skipped", obstacle)
    else:
        yield Check("cuda", "ok", _listed(backends["cuda"].hardware() | backends["cuda"].environment()))
    yield from (check for study in all_studies() for check in study.checks(backends))
    if nvdisasm := find_tool("nvdisasm"):
        yield Check("nvdisasm", "ok", nvdisasm)
    else:
        yield Check("nvdisasm", "missing", "GPU mechanisms will be unknown", "pip install nvidia-cuda-nvdisasm")
    if objdump := find_llvm_tool("llvm-objdump"):
        yield Check("llvm-objdump", "ok", objdump)
    else:
        yield Check("llvm-objdump", "missing", "AMD's code cannot be scanned", "install LLVM, or set ROCM_PATH")
    for hazard in noise.hazards():
        yield Check("timings", "noisy", *hazard)


def _listed(facts: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in facts.items())
