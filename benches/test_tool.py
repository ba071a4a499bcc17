"""What the tool in KOKKOS_TOOLS_LIBS adds to each kernel: its begin and end callbacks, around nothing."""

import os

from atomics.families.tool import KERNELS, tool
from atomics.kokkos.tool_variables import tool_setting
from atomics.model import Case, Measure


# Without a tool, only the full profile lists these cases as skipped.
@tool.sweep("quick" if tool_setting(os.environ) else "full", backend="cpu", kernel="for")
@tool.sweep("full", backend="cpu", kernel=KERNELS)
def test_tool(measure: Measure, case: Case) -> None:
    measure(case)
