"""One allocation and its free on the GPU: cudaMalloc, cudaMallocAsync, managed memory, and CuPy's pools."""

from atomics.families.alloc import ALLOCATORS, SHARED_WITH_HOST, alloc
from atomics.model import Case, Measure

SIZES = (256, 40_000, 1 << 20, 32 << 20, 1 << 30)
ALL_SIZES = (*SIZES, 4096, 4 << 20, 256 << 20)
BOTH = ("no", "yes")

every = {"backend": "cuda", "allocator": ALLOCATORS}
pooled = {"backend": "cuda", "allocator": "async", "threshold": ("0", "max")}


@alloc.sweep("quick", **every, bytes=(256, 32 << 20), synchronize=BOTH)
@alloc.sweep("quick", **pooled, bytes=(256, 32 << 20), synchronize="yes")
@alloc.sweep("default", **every, bytes=SIZES, synchronize=BOTH)
@alloc.sweep("default", **every, bytes=SIZES, synchronize="yes", touch="yes")
@alloc.sweep("default", **pooled, bytes=SIZES, synchronize="yes", touch=BOTH)
@alloc.sweep("default", **every, bytes=1 << 20, busy="yes")
@alloc.sweep("default", backend="cuda", allocator=SHARED_WITH_HOST, bytes=1 << 20)
@alloc.sweep("full", backend="cuda", allocator=SHARED_WITH_HOST, bytes=SIZES[:4], synchronize=BOTH, touch=BOTH)
@alloc.sweep("full", **every, bytes=ALL_SIZES, synchronize=BOTH, touch=BOTH)
@alloc.sweep("full", **pooled, bytes=ALL_SIZES, synchronize=BOTH, touch=BOTH)
@alloc.sweep("full", **every, bytes=SIZES, busy="yes")
def test_alloc(measure: Measure, case: Case) -> None:
    measure(case)
