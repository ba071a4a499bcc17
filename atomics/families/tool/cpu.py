"""The seconds that a Kokkos tool's begin and end callbacks add to one kernel."""

import ctypes
from typing import cast

import numpy as np

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.compiler import load_kernel
from atomics.backends.cpu.team import TeamWorkload, aligned_zeros
from atomics.errors import WrongResult
from atomics.kokkos.tools_interface import SERIAL, Tool, current_tool
from atomics.model import Params

ASKS_FOR_FENCES = "the tool asks for fences, which Python answers here, so this time overstates its cost"


class ToolCost(TeamWorkload):
    most_work = 1 << 16  # a tracing tool keeps every one
    calls_tool = True

    @classmethod
    def unsupported(cls, backend: CpuBackend, params: Params) -> str | None:
        if not (tool := current_tool()):
            return "needs a Kokkos tool: name one in KOKKOS_TOOLS_LIBS"
        return None if any(_callbacks(tool, params)) else f"the tool has no callback for parallel_{params['kernel']}"

    def __init__(self, backend: CpuBackend, params: Params) -> None:
        self._tool = cast(Tool, current_tool())
        self._name = ctypes.create_string_buffer(f"atomics::empty_{params['kernel']}".encode())
        self._number, self._pairs = aligned_zeros(1, np.int64), aligned_zeros(1, np.int64)
        arguments = [ctypes.addressof(self._name), SERIAL, self._number.ctypes.data, self._pairs.ctypes.data]
        super().__init__(
            1,
            load_kernel(f"{__package__}.kernels.callbacks:empty_kernels").address,
            [*_callbacks(self._tool, params), *arguments],
        )

    def reset(self, work: int) -> None:
        self._pairs[0] = self._tool.requested_fences = 0

    def verify(self, work: int) -> None:
        if self._pairs[0] != work:
            raise WrongResult(f"the tool was told of {self._pairs[0]} kernels, not {work}")
        if self._tool.requested_fences:
            self.warnings = (ASKS_FOR_FENCES,)

    def counters(self, work: int) -> dict[str, float]:
        """Fences cost what the program has in flight, so they are counted and not timed."""
        around = sum(map(bool, self.job[:2].tolist())) * self._tool.requires_global_fencing
        return {"fences_per_kernel": around + self._tool.requested_fences / work}


def _callbacks(tool: Tool, params: Params) -> list[int]:
    return [tool.address(f"{edge}_parallel_{params['kernel']}") for edge in ("begin", "end")]
