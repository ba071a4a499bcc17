"""Copying a reference-counted handle: an out-of-line call on every copy, as in Kokkos 2.04, and each remedy."""

from collections.abc import Callable

from atomics.harness.axes import THREADS, Choice, Family
from atomics.model import Case

VARIANTS = ("regression", "inline_getter", "global_flag", "ask_if_tracked", "const_reference")
# Never counted, as its type says; not counted, which shows only at run time; counted, all threads sharing the count.
HANDLES = ("unmanaged", "untracked", "counted")

handle = Family("handle", backend=Choice("cpu"), variant=Choice(*VARIANTS), handle=Choice(*HANDLES), threads=THREADS)


@handle.sweep("full", backend="cpu", threads=(1, "all"), handle=HANDLES, variant=VARIANTS)
def test_handle(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)
