"""Kokkos' runtime: launches, fences and reductions, and what a kernel does with scratch memory and Views."""

from atomics.families import register
from atomics.model.axes import SPACE, THREADS, Choice, Family
from atomics.report.views.primitives import Layout

FROM_HOST = {
    "launch": "parallel_for with one item, queued back to back",
    "fence": "Kokkos::fence with nothing to wait for",
    "reduce": "parallel_reduce over 65,536 integers",
}
IN_SCRATCH = {
    "scratch_add": "atomic_fetch_add on one int in team scratch",
    "scratch_typed_add": "the same, spelt atomic_fetch_add<int>",
    "scratch_add_double": "atomic_fetch_add on one double in team scratch",
}
ON_VIEWS = {
    "view_copy": "in a kernel, copy a View to a const one and read an element",
    "subview": "likewise with a subview",
    "view_reference": "read the element through a reference to the View",
}
ACTIONS = FROM_HOST | IN_SCRATCH | ON_VIEWS
runtime = Family("runtime", backend=Choice("kokkos"), space=SPACE, action=Choice(*ACTIONS), threads=THREADS)
WORKLOAD = f"{__name__}.kokkos:KokkosRuntime"
register(runtime, Layout("Kokkos' runtime", "action", "space", ACTIONS), kokkos=WORKLOAD)
