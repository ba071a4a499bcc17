"""One allocation and its free by Kokkos' sequence of CUDA calls, with its cudaMallocAsync option off and on."""

from collections.abc import Callable

from atomics.harness.axes import SWITCH, Choice, Count, Family
from atomics.model import Case

VARIANTS = ("off", "on", "retained")  # the last is on, with the pool's release threshold raised
SMALL = (39_999, 40_000, 1 << 20)  # the option applies from 40,000 bytes

kokkos_malloc = Family(
    "kokkos_malloc",
    backend=Choice("cuda"),
    variant=Choice(*VARIANTS),
    bytes=Count(1 << 40),
    neighbours=SWITCH,  # between two live allocations of the same size and allocator
)


@kokkos_malloc.sweep("full", backend="cuda", variant=VARIANTS, bytes=(*SMALL, 32 << 20, 1 << 30))
@kokkos_malloc.sweep("full", backend="cuda", variant=VARIANTS, bytes=SMALL, neighbours="yes")
def test_kokkos_malloc(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)
