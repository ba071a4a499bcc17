"""A sampler that fences before, or after, it checks that its child tool wants the kernel."""

from collections.abc import Callable

from atomics.harness.axes import Choice, Count, Family
from atomics.model import Case

BACKENDS = ("cpu", "cuda")
VARIANTS = ("fence_first", "check_first")
CALLBACK = ("absent", "present")
FENCES = ("on", "off")

sampler = Family(
    "sampler",
    backend=Choice(*BACKENDS),
    variant=Choice(*VARIANTS),
    callback=Choice(*CALLBACK),  # the child tool's, for this kind of kernel
    fences=Choice(*FENCES),  # KOKKOS_TOOLS_GLOBALFENCES
    every=Count(200),  # one kernel in so many is sampled; the real sampler's default is 101
)


@sampler.sweep("full", backend=BACKENDS, callback=CALLBACK, fences=FENCES, every=(1, 11, 101), variant=VARIANTS)
def test_sampler(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)
