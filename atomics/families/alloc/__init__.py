"""One allocation and its free on a GPU."""

from atomics.families import register
from atomics.families.alloc.tables import SHARED_WITH_HOST, SUMMARY, SWEEP
from atomics.model.axes import SWITCH, Choice, Count, Family

__all__ = ["ALLOCATORS", "SHARED_WITH_HOST", "alloc"]

ALLOCATORS = ("sync", "async", "pool")
alloc = Family(
    "alloc",
    backend=Choice("cuda"),
    allocator=Choice(*ALLOCATORS, *SHARED_WITH_HOST),
    bytes=Count(1 << 40),
    synchronize=SWITCH,  # after the free
    threshold=Choice("0", "max", optional=True),  # what the async pool keeps at a synchronise
    touch=SWITCH,  # write all of it, and wait for that
    busy=SWITCH,  # behind a running kernel
)
register(alloc, SUMMARY, [SWEEP], cuda=f"{__name__}.cuda:CudaAlloc")
