"""One block of host memory: malloc and free, the first touch of fresh pages, and pinned allocation."""

from atomics.families.host_memory import host_memory
from atomics.model import Case, Measure

SIZES = (64, 4096, 64 << 10, 1 << 20, 16 << 20, 64 << 20)  # glibc maps the last afresh every time
PAGED = SIZES[1:]


@host_memory.sweep("default", backend="cpu", op="malloc", bytes=(64, 64 << 20), threads=1)
@host_memory.sweep("default", backend="cpu", op="malloc", bytes=64, threads="all")
@host_memory.sweep("default", backend="cpu", op="first_touch", bytes=1 << 20, threads=1)
@host_memory.sweep("default", backend="cuda", op="pinned", bytes=(4096, 16 << 20))
@host_memory.sweep("full", backend="cpu", op="malloc", bytes=SIZES, threads="each")
@host_memory.sweep("full", backend="cpu", op=("malloc_touch", "first_touch"), bytes=PAGED, threads=(1, "all"))
@host_memory.sweep("full", backend="cuda", op="pinned", bytes=PAGED)
def test_host_memory(measure: Measure, case: Case) -> None:
    measure(case)
