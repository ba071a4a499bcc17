"""A CPU fence between a store and a load, and a kernel launch with and without a synchronise."""

from collections.abc import Callable

from atomics.harness.axes import THREADS, Choice, Family
from atomics.model import Case

ORDERS = ("relaxed", "acquire", "release", "acq_rel", "seq_cst")  # a relaxed fence is none: the loop's own cost
WAITS = ("none", "stream", "device")  # the synchronise after each launch

fence = Family("fence", backend=Choice("cpu"), order=Choice(*ORDERS), threads=THREADS)
launch = Family("launch", backend=Choice("cuda"), wait=Choice(*WAITS))


@fence.sweep("default", backend="cpu", order="seq_cst", threads=1)
@fence.sweep("full", backend="cpu", threads="each", order=ORDERS)
def test_fence(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)


@launch.sweep("default", backend="cuda", wait=WAITS)
def test_launch(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)
