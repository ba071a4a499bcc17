"""What a Kokkos tool's callbacks add to each kernel."""

from atomics.families import register
from atomics.model.axes import Choice, Family

KERNELS = ("for", "reduce", "scan")
tool = Family("tool", backend=Choice("cpu"), kernel=Choice(*KERNELS))
register(tool, cpu=f"{__name__}.cpu:ToolCost")
