"""What a backend offers, and what the harness asks of it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

from atomics.backends.limits import DEVICE_SECONDS
from atomics.model import Case, Code, Params
from atomics.model.discovery import discover

# By backend and family, as "module:Class", so that only what is measured gets imported. Families register theirs.
WORKLOADS: dict[str, dict[str, str]] = defaultdict(dict)
HOST_CONTROLS = ("cpu", "throughput")


def host_controls(threads: int) -> tuple[str, ...]:
    return (*HOST_CONTROLS, "cache line") if threads > 1 else HOST_CONTROLS


class Block(NamedTuple):
    """One allocation, as a Kokkos tool is told of it."""

    space: str  # as Kokkos names it: "Host" or "Cuda"
    address: int
    size: int


class Workload(ABC):
    """One case, ready to run. `work` is the number of operations for each thread."""

    threads = 1
    least_work = 1
    most_work = 1 << 26
    target_seconds = 0.002  # for one timing: far above the timer's cost, and shorter than a scheduler's time slice
    timings_per_round = 1  # averaged, where `reset` varies something that the time depends on
    overlap: float | None = None  # of the last timing; see `Sample.overlap`
    distance: float | None = None  # likewise
    warnings: tuple[str, ...] = ()
    controls: tuple[str, ...] = HOST_CONTROLS  # those whose drift would move this workload too
    # It is quick to prepare, so a process can come back to it and spread its rounds over time.
    in_laps = False
    # Noise only ever adds to its time, and a round an eighth as long measures the same. It gets many such rounds.
    has_floor = False
    warms_quickly = False  # an eighth of the work brings in all that its time depends on
    calls_tool = False  # it reports its own kernels to a Kokkos tool

    @classmethod
    def unsupported(cls, backend: Any, params: Params) -> str | None:
        """Why this case cannot run, if that is known without preparing it."""
        return None

    @classmethod
    def precompile(cls, backend: Any, params: Params) -> object:
        """While planning, on any thread: what takes longer to build than to measure."""
        return None

    @classmethod
    def rehearse(cls, backend: Any, params: Params) -> object:
        """While other processes do the same: what each would otherwise make once, between its timings."""
        return None

    def reset(self, work: int) -> None:  # noqa: B027
        """Untimed, before every timing."""

    @abstractmethod
    def run(self, work: int) -> float:
        """The seconds that the work took."""

    @abstractmethod
    def verify(self, work: int) -> None:
        """Untimed, after every timing. Raises WrongResult."""

    def code(self) -> Code | None:
        return None

    def counters(self, work: int) -> dict[str, float]:
        return {}

    def timed_allocations(self) -> list[Block]:
        """Those that the last timing made and freed, for a Kokkos tool to be told of afterwards."""
        return []

    def close(self) -> None:  # noqa: B027
        """Give back what was taken."""


class DeviceWorkload(Workload):
    """A kernel that is timed by a GPU's own clock."""

    controls = ("gpu",)
    target_seconds = DEVICE_SECONDS


class Backend(ABC):
    """A place where cases run."""

    workloads: ClassVar[dict[str, str]]  # its part of WORKLOADS
    fixed: ClassVar[Params] = {}  # axes that are not the bench's to choose here, whatever `--axis` says

    def unavailable(self) -> str | None:
        """Why no case can run here, and how to change that."""
        return None

    @abstractmethod
    def all_threads(self, params: Params) -> int:
        """How many threads fill the hardware."""

    def point(self, params: Params) -> Params | None:
        """What a point of a sweep is on this backend; None if it is not to be listed."""
        return params | self.fixed

    def hardware(self) -> dict[str, str]:
        return {}

    def environment(self) -> dict[str, str]:
        return {}

    def control(self, key: str) -> Workload | None:
        """The fixed workload of that name, if it is this backend's and can run."""
        return None

    def precompile(self, cases: list[Case]) -> None:  # noqa: B027
        """While planning: whatever takes longer to build than a case may last."""

    def unsupported(self, case: Case) -> str | None:
        discover()
        if case.family not in self.workloads:
            return f"{case.family} does not apply to the {case.params['backend']} backend"
        return self.unavailable() or self._workload_class(case).unsupported(self, case.params)

    def rehearse(self, case: Case) -> None:
        self._workload_class(case).rehearse(self, case.params)

    def prepare(self, case: Case) -> Workload:
        workload: Workload = self._workload_class(case)(self, case.params)
        return workload

    def _workload_class(self, case: Case) -> Any:
        discover()
        return resolve_name(self.workloads[case.family])
