"""The runtime benches in the user's Kokkos."""

from atomics.backends import limits
from atomics.backends.cpu.clocks import elapsed_and_overlap
from atomics.backends.kokkos import SPACES, KokkosBackend
from atomics.backends.workload import Workload, host_controls
from atomics.errors import WrongResult
from atomics.families.runtime import FROM_HOST, IN_SCRATCH
from atomics.machine.cpu import allowed_cores
from atomics.model import Code, Params
from atomics.toolchain.shipped import kernel_file

LARGEST_TEAM, LARGEST_HOST_TEAM = 256, 64
REDUCED = 1 << 16  # as in runtime.hpp, where item i is i % 7
ELEMENTS = 1024  # of the View, where element i is i


class KokkosRuntime(Workload):
    """Every action adds to one total, which is known in advance."""

    most_work = 1 << 22  # an int in scratch counts a whole team's

    @staticmethod
    def program_files(op: str) -> dict[str, str]:
        return {"runtime.hpp": kernel_file("runtime.hpp").read_text()}

    @classmethod
    def unsupported(cls, backend: KokkosBackend, params: Params) -> str | None:
        threads, space = int(params.get("threads") or 1), str(params["space"])
        if params["action"] in FROM_HOST:
            return "one thread calls this" if threads > 1 else None
        most = (
            LARGEST_TEAM
            if space == "cuda"
            else min(LARGEST_HOST_TEAM, backend.all_threads(params), len(allowed_cores()))
        )
        return f"a team on {SPACES[space]} has at most {most} threads here" if threads > most else None

    def __init__(self, backend: KokkosBackend, params: Params) -> None:
        self.threads, self._action, space = int(params.get("threads") or 1), str(params["action"]), str(params["space"])
        self._on_device = space == "cuda" and self._action not in FROM_HOST
        self.controls = ("gpu",) if self._on_device else host_controls(self.threads)
        self.target_seconds = limits.DEVICE_SECONDS if self._on_device else self.target_seconds
        is_atomic = self._action in IN_SCRATCH
        self._code = backend.build(params).tagged(
            f"action_{self._action}", space, on_device=self._on_device, atomic=is_atomic
        )
        self._program = backend.open(params)
        self._program.send(self._action, self.threads)

    def run(self, work: int) -> float:
        self._program.send("time", work)
        if self._on_device or self._action in FROM_HOST:
            seconds = float(self._program.receive(1)[0]) * 1e-9
        else:
            seconds, self.overlap = elapsed_and_overlap(self._program.receive(4 * self.threads).reshape(-1, 4))
        self._total = int(self._program.receive(1)[0])
        return seconds

    def verify(self, work: int) -> None:
        if self._total != (expected := self._expected(work)):
            raise WrongResult(f"the {self._action} bench counted {self._total}, not {expected}")

    def code(self) -> Code:
        return self._code

    def close(self) -> None:
        self._program.close_bench()

    def _expected(self, work: int) -> int:
        if self._action in FROM_HOST:
            return work * _sum_of_remainders(REDUCED, 7) if self._action == "reduce" else work
        operations = work * self.threads
        if self._action in IN_SCRATCH:  # each count comes back once, and then the last is read
            return operations * (operations + 1) // 2
        return self.threads * _sum_of_remainders(work, ELEMENTS)


def _sum_of_remainders(count: int, divisor: int) -> int:
    laps, rest = divmod(count, divisor)
    return (laps * divisor * (divisor - 1) + rest * (rest - 1)) // 2
