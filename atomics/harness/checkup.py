"""What this machine can measure, and how well."""

from collections.abc import Iterator

from atomics.backends import open_backends
from atomics.codegen.llvm import find_llvm_tool
from atomics.codegen.nvidia import find_tool
from atomics.errors import Unsupported
from atomics.machine import cpu, noise, software
from atomics.model import Check
from atomics.runner.program import Command
from atomics.studies import all_studies
from atomics.trace.collecting import collecting
from atomics.trace.perf import Rings
from atomics.trace.sampling import PERIOD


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
    yield from _tracing()
    for hazard in noise.hazards():
        yield Check("timings", "noisy", *hazard)


def _tracing() -> Iterator[Check]:
    gaps = collecting(Command(["true"])).gaps
    try:
        Rings(PERIOD).close()
    except Unsupported as refusal:
        gaps.append(str(refusal))
    yield from [Check("trace", "missing", *gap.rsplit("; ", 1)) for gap in gaps] or [
        Check("trace", "ok", "the collector builds, and perf's events serve")
    ]


def _listed(facts: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in facts.items())
