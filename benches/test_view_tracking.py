"""Copying a reference-counted handle: an out-of-line call on every copy, as in Kokkos 2.04, and each remedy."""

from atomics.model import Case, Measure
from atomics.studies.view_tracking import HANDLES, VARIANTS, handle, kernel_copy


@handle.sweep("full", backend="cpu", threads=(1, "all"), handle=HANDLES, variant=VARIANTS)
def test_handle(measure: Measure, case: Case) -> None:
    measure(case)


@kernel_copy.sweep(
    "full", backend="kokkos", space=("serial", "openmp", "threads"), action=("view_reference", "view_copy"), threads=1
)
def test_kernel_copy(measure: Measure, case: Case) -> None:
    measure(case)
