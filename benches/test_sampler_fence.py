"""A sampler that fences before, or after, it checks that its child tool wants the kernel."""

from atomics.model import Case, Measure
from atomics.studies.sampler_fence import BACKENDS, CALLBACK, FENCES, VARIANTS, sampler


@sampler.sweep("full", backend=BACKENDS, callback=CALLBACK, fences=FENCES, every=(1, 11, 101), variant=VARIANTS)
def test_sampler(measure: Measure, case: Case) -> None:
    measure(case)
