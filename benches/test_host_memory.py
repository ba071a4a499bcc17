"""One block of host memory: malloc and free, the first touch of fresh pages, and pinned allocation."""

from collections.abc import Callable

from atomics.harness.axes import THREADS, Choice, Count, Family
from atomics.model import Case

SIZES = (64, 4096, 64 << 10, 1 << 20, 16 << 20, 64 << 20)  # glibc maps the last afresh every time
PAGED = SIZES[1:]

host_memory = Family(
    "host_memory",
    backend=Choice("cpu", "cuda"),
    op=Choice(
        "malloc",  # and free, writing one byte
        "malloc_touch",  # and free, writing to every page
        "first_touch",  # only the writes, to pages that were just mapped
        "pinned",  # cudaHostAlloc and cudaFreeHost
    ),
    bytes=Count(1 << 40),
    threads=THREADS,
)


@host_memory.sweep("default", backend="cpu", op="malloc", bytes=(64, 64 << 20), threads=1)
@host_memory.sweep("default", backend="cpu", op="malloc", bytes=64, threads="all")
@host_memory.sweep("default", backend="cpu", op="first_touch", bytes=1 << 20, threads=1)
@host_memory.sweep("default", backend="cuda", op="pinned", bytes=(4096, 16 << 20))
@host_memory.sweep("full", backend="cpu", op="malloc", bytes=SIZES, threads="each")
@host_memory.sweep("full", backend="cpu", op=("malloc_touch", "first_touch"), bytes=PAGED, threads=(1, "all"))
@host_memory.sweep("full", backend="cuda", op="pinned", bytes=PAGED)
def test_host_memory(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)
