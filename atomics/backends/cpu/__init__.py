"""CPU threads, running kernels that Numba compiled."""

from collections.abc import Callable

from atomics.backends.workload import WORKLOADS, Backend, Workload
from atomics.machine import cpu
from atomics.model import Case, Params

# Beyond this, a round measures little but the scheduler.
MOST_THREADS_PER_CORE = 16


class CpuBackend(Backend):
    workloads = WORKLOADS["cpu"]

    def all_threads(self, params: Params) -> int:
        return len(cpu.allowed_cores())

    def unsupported(self, case: Case) -> str | None:
        most = MOST_THREADS_PER_CORE * len(cpu.allowed_cores())
        if int(case.params.get("threads") or 1) > most:
            return f"more than {most} CPU threads, which is {MOST_THREADS_PER_CORE} for each allowed core"
        return super().unsupported(case)

    def control(self, key: str) -> Workload | None:
        from atomics.backends.cpu.controls import CacheLine, Core, Memory, Throughput

        if key == "cache line" and len(cpu.allowed_cores()) > 1:
            return CacheLine()
        controls: dict[str, Callable[[], Workload]] = {"cpu": Core, "throughput": Throughput, "memory": Memory}
        return controls[key]() if key in controls else None

    def environment(self) -> dict[str, str]:
        import llvmlite.binding as llvm

        return {"llvm": ".".join(map(str, llvm.llvm_version_info))}
