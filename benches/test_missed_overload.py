"""The missed-overload study: a packed pair counter that reserves output slots, by one instruction and by CAS."""

from collections.abc import Callable

from atomics.harness.axes import THREADS, Choice, Count, Family
from atomics.harness.families import atomic
from atomics.model import Case

VARIANTS = ("native", "cas")
TUPLES = (1024, 6144, 24576)  # up to the most that pixeltrack has

reserve = Family(
    "reserve",
    backend=Choice("cpu", "cuda"),
    variant=Choice(*VARIANTS),
    threads=THREADS,
    between=Count(1 << 24, least=0),  # dependent multiplications before each atomic
)


@reserve.sweep("full", backend="cpu", variant=VARIANTS, threads=(1, "all"), between=0)
@reserve.sweep("full", backend="cpu", variant=VARIANTS, threads="all", between=(64, 1024))
@reserve.sweep("full", backend="cuda", variant=VARIANTS, threads=TUPLES, between=0)
@reserve.sweep("full", backend="cuda", variant=VARIANTS, threads=6144, between=(1 << 12, 1 << 16, 1 << 18))
def test_reserve(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)


overload = Family("overload", atomic.version, **atomic.axes)
fetch_add = {"backend": "kokkos", "dtype": ("ulong", "ulonglong"), "result": "used"}


@overload.sweep("full", **fetch_add, space=("serial", "openmp"), threads="all", slots=1)
@overload.sweep("full", **fetch_add, space="cuda", threads=TUPLES, slots=1)
def test_overload(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)
