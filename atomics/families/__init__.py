"""One folder for each family of benches: its axes, workloads, kernels and tables. They are found, not listed."""

from collections.abc import Sequence

from atomics.backends.workload import WORKLOADS
from atomics.model.axes import Family
from atomics.report.views.primitives import LAYOUTS, Layout
from atomics.report.views.summary import SUMMARIES, Summary
from atomics.report.views.sweeps import SWEEPS, Sweep


def register(family: Family, view: Layout | Summary | None = None, sweeps: Sequence[Sweep] = (), **homes: str) -> None:
    """`homes` names each backend's workload as "module:Class". Without a view, the cases get a plain list."""
    for backend, workload in homes.items():
        WORKLOADS[backend][family.name] = workload
    if isinstance(view, Layout):
        LAYOUTS[family.name] = view
    elif view:
        SUMMARIES.append(view)
    SWEEPS.extend(sweeps)
