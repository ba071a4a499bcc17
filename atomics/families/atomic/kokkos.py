"""The atomic benches through Kokkos' own atomics."""

import numpy as np

from atomics.backends import limits
from atomics.backends.cpu.clocks import elapsed_and_overlap
from atomics.backends.kokkos import SPACES, KokkosBackend
from atomics.backends.placement import DevicePlacement, HostPlacement, power_of_two_from
from atomics.backends.workload import Workload, host_controls
from atomics.errors import Unsupported
from atomics.families.atomic.scatter import Scatter, too_many_retrying
from atomics.machine.cpu import allowed_cores
from atomics.model import Code, Params
from atomics.model.dtypes import TIMED_DTYPES
from atomics.toolchain.shipped import kernel_file

CTYPES = {name: dtype.alias or dtype.name for name, dtype in TIMED_DTYPES.items() if not dtype.narrow}
SCATTERED = ("int32", "float64")  # through a ScatterView; each type adds to the time of the build


class KokkosAtomic(Workload):
    @staticmethod
    def program_files(op: str) -> dict[str, str]:
        dtypes = [dtype for dtype in CTYPES if not Scatter("library", dtype, 1, 1, op).impossible()]
        headers = {name: kernel_file(name).read_text() for name in ("scatter.hpp", "operations.hpp")}
        lines = [f"TYPE({dtype}, {CTYPES[dtype]})\n" for dtype in dtypes]
        return headers | {"types.inc": "".join(lines + [f"SCATTERED({dtype})\n" for dtype in SCATTERED if op == "add"])}

    @classmethod
    def unsupported(cls, backend: KokkosBackend, params: Params) -> str | None:
        scatter = Scatter.of(params)
        if scatter.dtype not in CTYPES:
            return "16-bit floats are timed by the cuda backend; `atomics audit` shows what Kokkos makes of them"
        is_sum = scatter.op == "add" and scatter.dtype in SCATTERED and not scatter.uses_result
        if scatter.strategy == "scatter_view" and not is_sum:
            return f"a ScatterView is timed for sums of {' and '.join(SCATTERED)}, and gives no result back"
        if reason := scatter.impossible() or scatter.departs("order", "scope", "memory", "layout"):
            return reason
        if scatter.indices == "own":
            return "this backend has no indices=own"
        if scatter.threads > (most := backend.all_threads(params)):
            return f"the {SPACES[str(params['space'])]} space runs at most {most} threads at once"
        if params["space"] == "cuda" and backend.build(params).code(scatter, on_device=True).mechanism != "native":
            return too_many_retrying(scatter)
        return None

    def __init__(self, backend: KokkosBackend, params: Params) -> None:
        self.scatter = scatter = Scatter.of(params)
        self.threads = scatter.threads
        self._on_device = params["space"] == "cuda"
        self.controls = ("gpu",) if self._on_device else host_controls(self.threads)
        self._code = backend.build(params).code(scatter, on_device=self._on_device, space=str(params["space"]))
        self._placement = DevicePlacement() if self._on_device else HostPlacement()
        self._size = np.dtype(scatter.dtype).itemsize
        if self._on_device:
            self.target_seconds, self.timings_per_round = limits.DEVICE_SECONDS, limits.DEVICE_TIMINGS_PER_ROUND
            self.least_work = power_of_two_from(limits.LEAST_DEVICE_OPERATIONS / self.threads)
            self.most_work = power_of_two_from(limits.MOST_DEVICE_OPERATIONS / self.threads)
        elif self.threads > len(allowed_cores()):
            raise Unsupported(f"more threads than the {len(allowed_cores())} allowed cores")
        else:
            self.least_work, self.most_work = limits.LEAST_HOST_WORK, limits.MOST_HOST_OPERATIONS // self.threads

        self._program = backend.open(params)
        arena = scatter.slots + self._placement.spare_bytes // self._size
        kind: list[str | int] = (
            [f"scattered {scatter.dtype}"]
            if scatter.strategy == "scatter_view"
            else [scatter.dtype, scatter.uses_result]
        )
        self._program.send(*kind, self.threads, scatter.slots, arena, scatter.period)
        self._program.send(scatter.initial, scatter.index_stream(), scatter.value_stream())
        self._arena_address = int(self._program.receive(1)[0])

    def run(self, work: int) -> float:
        program, scatter = self._program, self.scatter
        offset = self._placement.next_offset(scatter.slots * self._size, self._arena_address) // self._size
        program.send("time", work, offset, work * self.threads if self._on_device else scatter.period)
        if self._on_device:
            seconds = float(program.receive(1)[0]) * 1e-9
        else:
            seconds, self.overlap = elapsed_and_overlap(program.receive(4 * self.threads).reshape(-1, 4))
        self._tally = int(program.receive(1, np.uint64)[0])
        self._slots = program.receive(scatter.slots, scatter.dtype)
        return seconds

    def verify(self, work: int) -> None:
        self.scatter.check(self._slots, work * self.threads, self._tally)

    def code(self) -> Code:
        return self._code

    def close(self) -> None:
        self._program.close_bench()
