"""What the tool in KOKKOS_TOOLS_LIBS adds to each kernel: its begin and end callbacks, around nothing."""

import os
from collections.abc import Callable

from atomics.harness.axes import Choice, Family
from atomics.kokkos_tools import tool_setting
from atomics.model import Case

KERNELS = ("for", "reduce", "scan")

tool = Family("tool", backend=Choice("cpu"), kernel=Choice(*KERNELS))


# Without a tool, only the full profile lists these cases as skipped.
@tool.sweep("quick" if tool_setting(os.environ) else "full", backend="cpu", kernel="for")
@tool.sweep("full", backend="cpu", kernel=KERNELS)
def test_tool(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)
