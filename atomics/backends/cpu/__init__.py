"""CPU threads, running kernels that Numba compiled."""

from typing import ClassVar

from atomics.backends.workload import Backend, Workload
from atomics.machine import cpu
from atomics.model import Case, Params

# Beyond this, a round measures little but the scheduler.
MOST_THREADS_PER_CORE = 16


class CpuBackend(Backend):
    workloads: ClassVar[dict[str, str]] = {
        "atomic": "atomics.backends.cpu.atomic:CpuAtomic",
        "fence": "atomics.backends.cpu.fence:CpuFence",
        "host_memory": "atomics.backends.cpu.memory:HostMemory",
        "tool": "atomics.backends.cpu.tool_cost:ToolCost",
        "reserve": "atomics.backends.cpu.reserve:CpuReserve",
        "counter": "atomics.backends.cpu.counter:CpuCounter",
        "handle": "atomics.backends.cpu.handle:HandleCopy",
        "sampler": "atomics.backends.cpu.sampler:CpuSampler",
    }

    def all_threads(self, params: Params) -> int:
        return len(cpu.allowed_cores())

    def unsupported(self, case: Case) -> str | None:
        most = MOST_THREADS_PER_CORE * len(cpu.allowed_cores())
        if int(case.params.get("threads") or 1) > most:
            return f"more than {most} CPU threads, which is {MOST_THREADS_PER_CORE} for each allowed core"
        return super().unsupported(case)

    def control(self, key: str) -> Workload | None:
        from atomics.backends.cpu.controls import CacheLine, Core

        if key == "cache line" and len(cpu.allowed_cores()) > 1:
            return CacheLine()
        return Core() if key == "cpu" else None

    def environment(self) -> dict[str, str]:
        import llvmlite.binding as llvm

        return {"llvm": ".".join(map(str, llvm.llvm_version_info))}
