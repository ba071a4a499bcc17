"""One allocation and its free by Kokkos' sequence of CUDA calls, with its cudaMallocAsync option off and on."""

from atomics.model import Case, Measure
from atomics.studies.async_malloc import VARIANTS, cuda_space, kokkos_malloc

SMALL = (39_999, 40_000, 1 << 20)  # the option applies from 40,000 bytes


@kokkos_malloc.sweep("full", backend="cuda", variant=VARIANTS, bytes=(*SMALL, 32 << 20, 1 << 30))
@kokkos_malloc.sweep("full", backend="cuda", variant=VARIANTS, bytes=SMALL, neighbours="yes")
def test_kokkos_malloc(measure: Measure, case: Case) -> None:
    measure(case)


@cuda_space.sweep(
    "full", backend="kokkos", space="cuda", action=("cuda_malloc", "space_allocate"), bytes=(*SMALL, 32 << 20)
)
def test_cuda_space(measure: Measure, case: Case) -> None:
    measure(case)
