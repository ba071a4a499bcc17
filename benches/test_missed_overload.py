"""The missed-overload study: a packed pair counter that reserves output slots, by one instruction and by CAS."""

from atomics.model import Case, Measure
from atomics.studies.missed_overload import VARIANTS, overload, reserve

TUPLES = (1024, 6144, 24576)  # up to the most that pixeltrack has


@reserve.sweep("full", backend="cpu", variant=VARIANTS, threads=(1, "all"), between=0)
@reserve.sweep("full", backend="cpu", variant=VARIANTS, threads="all", between=(64, 1024))
@reserve.sweep("full", backend="cuda", variant=VARIANTS, threads=TUPLES, between=0)
@reserve.sweep("full", backend="cuda", variant=VARIANTS, threads=6144, between=(1 << 12, 1 << 16, 1 << 18))
def test_reserve(measure: Measure, case: Case) -> None:
    measure(case)


fetch_add = {"backend": "kokkos", "dtype": ("ulong", "ulonglong"), "result": "used"}


@overload.sweep("full", **fetch_add, space=("serial", "openmp"), threads="all", slots=1)
@overload.sweep("full", **fetch_add, space="cuda", threads=TUPLES, slots=1)
def test_overload(measure: Measure, case: Case) -> None:
    measure(case)
