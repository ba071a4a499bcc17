"""Where a traced program's time went, as values. `gpu_causes.py` has a GPU's, and `analysis/causes/` the words."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from atomics.model.sites import Site
from atomics.model.trace import DataKind

CauseKind = Literal[
    "site",
    "call",
    "contention",
    "false-sharing",
    "lock",
    "allocation",
    "page-faults",
    "fences",
    "waiting",
    "spill",
    "occupancy",
    "migration",
    "pageable",
    "overlap",
    "library",
    "work",
]
# The first three are those of a scan. began: the site was there, and did not run. held: there is no other trace.
# global: on a GPU, it works on global memory where the baseline's worked on shared memory.
SiteChangeKind = Literal["lost", "wider", "new", "began", "held", "global"]


WorkFinding = Literal[
    "plain",  # its samples lie away from atomics, locks and allocation
    "beside contention",  # threads also fight over data or a lock in their function, or in one that it calls
    "unchanged",  # they lie at atomics that the baseline has too
    "at atomics",  # of format 2, which does not tell at which
    "not at atomics",  # likewise
    "unsampled",  # of a GPU's kernel whose atomics did not change
    "unknown",
]


class Place(NamedTuple):
    """Where in the user's own code. Each field is None where the trace does not tell."""

    function: str | None = None
    source: str | None = None  # FILE:LINE
    kernel: str | None = None


class Counts(NamedTuple):
    """How often something happened in one execution of each side."""

    name: str
    before: float
    after: float


class Setting(NamedTuple):
    """A variable that differs between the sides; None where it is unset."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True, kw_only=True)
class Cause:
    """What all causes have."""

    kind: ClassVar[CauseKind]
    seconds: float  # on the clock: what it adds, or in a single trace all that it takes
    place: Place
    parts: tuple[str, ...] = ()  # the ids of the cases that hold this time
    more_places: int = 0  # that have the same cause, each too small to be named
    is_rise: bool = True  # or else it is a cost of a single trace

    @property
    def data(self) -> tuple[str, ...]:
        """The variables and fields that it is about."""
        return ()


@dataclass(frozen=True, kw_only=True)
class HotSite(Cause):
    """An atomic or fence that is new, changed, or has begun to run."""

    kind = "site"
    change: SiteChangeKind
    sites: tuple[Site, ...]  # alike; several only where no samples tell which of them takes the time
    old_scope: str | None = None
    on_gpu: bool = False
    counts_references: bool = False
    contended: str | None = None  # the data at which threads meet in it

    @property
    def data(self) -> tuple[str, ...]:
        return (self.contended,) if self.contended else ()


@dataclass(frozen=True, kw_only=True)
class NewCall(Cause):
    """A call that the old code did not make."""

    kind = "call"
    callee: str
    was_inlined: bool = False
    is_indirect: bool = False  # through a pointer, as of a virtual function or a std::function


@dataclass(frozen=True, kw_only=True)
class LockWait(Cause):
    """Taking a lock, or waiting for it. The place is the line that waits."""

    kind = "lock"
    lock: str | None = None  # its variable, or its block
    entry: str = ""  # the function that was called, such as pthread_mutex_lock; empty for the program's own spinning
    is_inside: bool = False  # of that function, as malloc's is
    in_allocator: bool = False
    is_contended: bool = False  # a thread slept on it, or was at a spinning one while others ran
    holder: str | None = None  # the line that runs while others wait
    settings: tuple[Setting, ...] = ()

    @property
    def data(self) -> tuple[str, ...]:
        return (self.lock,) if self.lock else ()


class Use(NamedTuple):
    """What one line of source does with contended data."""

    kind: DataKind
    whole: str | None  # the variable, block, View or stack; None if that is not known
    fields: tuple[str, ...]  # of a variable
    offsets: tuple[int, ...]
    is_spread: bool  # over more places than those
    is_of_neighbours: bool  # several heap blocks of this one name lie in one cache line
    writes: bool
    source: str | None


@dataclass(frozen=True, kw_only=True)
class SharedLines(Cause):
    """Cache lines that go back and forth between threads. The place is the line that loses most."""

    uses: tuple[Use, ...]

    @property
    def data(self) -> tuple[str, ...]:
        names = (use.fields if use.fields and not use.is_spread else [use.whole] for use in self.uses)
        return tuple(dict.fromkeys(name for own in names for name in own if name))


@dataclass(frozen=True, kw_only=True)
class FalseSharing(SharedLines):
    """Threads that use different data in one cache line."""

    kind = "false-sharing"
    line_bytes: int


@dataclass(frozen=True, kw_only=True)
class Contention(SharedLines):
    """Threads that use the same data, which at least one of them writes."""

    kind = "contention"
    counts_references: bool = False


@dataclass(frozen=True, kw_only=True)
class Scheduling(Cause):
    """OpenMP's threads take a loop's iterations from one counter, a few at a time."""

    kind = "contention"
    settings: tuple[Setting, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Allocation(Cause):
    """Time in an allocator, on the host or for a GPU."""

    kind = "allocation"
    call: str = ""  # of CUDA's
    counts: Counts | None = None
    sizes: Counts | None = None  # in bytes
    view: Counts | None = None  # the one of Kokkos' that is allocated most anew
    from_pool: bool = False
    is_new: bool = False  # the baseline does not make this call
    settings: tuple[Setting, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PoolRelease(Cause):
    """CUDA's pool gives its memory back at each synchronise."""

    kind = "allocation"


@dataclass(frozen=True, kw_only=True)
class PageFaults(Cause):
    """The first touch of fresh pages."""

    kind = "page-faults"
    counts: Counts
    view: Counts | None = None
    settings: tuple[Setting, ...] = ()
    may_be_managed: bool = False  # managed pages came back from a GPU, and their faults look the same


@dataclass(frozen=True, kw_only=True)
class MoreFences(Cause):
    """A synchronisation that is made more often."""

    kind = "fences"
    counts: Counts
    kokkos: Counts | None = None  # the fence of Kokkos' that became most frequent


@dataclass(frozen=True, kw_only=True)
class Waiting(Cause):
    """Sleeping or spinning while no thread works."""

    kind = "waiting"
    entry: str  # the function that waits; empty for threads that wait for a processor
    runtime: str | None = None
    settings: tuple[Setting, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FewerThreads(Cause):
    """The same work with fewer threads at it, while the others wait or do not exist."""

    kind = "waiting"
    threads: Counts
    settings: tuple[Setting, ...] = ()


@dataclass(frozen=True, kw_only=True)
class OtherLibrary(Cause):
    """Time in a library that is new or is another build, with nothing more exact to say."""

    kind = "library"
    library: str
    before: str | None  # its file's name, or None if it was not loaded
    after: str
    inside: str = ""  # its function that rose most


@dataclass(frozen=True, kw_only=True)
class Work(Cause):
    """Code that runs longer or more often, with no other cause found."""

    kind = "work"
    inside: str = ""  # the function that the line calls, if the time lies there
    launches: Counts | None = None
    finding: WorkFinding = "plain"
    atomics: tuple[str, ...] = ()  # the lines of those that it holds, where no samples clear them
