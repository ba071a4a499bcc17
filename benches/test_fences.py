"""A CPU fence between a store and a load, and a kernel launch with and without a synchronise."""

from atomics.families.fence import ORDERS, fence
from atomics.families.launch import WAITS, launch
from atomics.model import Case, Measure


@fence.sweep("default", backend="cpu", order="seq_cst", threads=1)
@fence.sweep("full", backend="cpu", threads="each", order=ORDERS)
def test_fence(measure: Measure, case: Case) -> None:
    measure(case)


@launch.sweep("default", backend="cuda", wait=WAITS)
def test_launch(measure: Measure, case: Case) -> None:
    measure(case)
