"""The causes that only a GPU has. In a single trace, each `before` is zero."""

from dataclasses import dataclass
from typing import Literal

from atomics.model.causes import Cause, Counts
from atomics.model.sites import Site

# What the counters of the L2 cache say of a kernel whose launches take longer.
Crowding = Literal[
    "rose",  # the busiest slice's requests outgrew the work, by enough to explain the time
    "more requests",  # they could explain it, but rose only as the work did
    "ruled out",
    "not slow when counted",
    "mixed",  # several labels share its symbol, and only some of their slower launches are crowded
    "uncounted",
]


@dataclass(frozen=True, kw_only=True)
class GpuContention(Cause):
    """A kernel's atomics meet on few addresses, by the counters of the L2 cache."""

    kind = "contention"
    sites: tuple[Site, ...]  # all that reach the L2 cache: its counters do not tell which of them is the crowded one
    busiest: Counts  # the atomic requests of one launch at the slice that got most
    share: Counts  # of all its atomic requests, at that slice


@dataclass(frozen=True, kw_only=True)
class KernelCause(Cause):
    """A cause in a kernel that contention would take the place of, if the counters showed it."""

    to_count: tuple[str, str] | None = None  # its symbol on either side, if it has atomics that nobody tried to count


@dataclass(frozen=True, kw_only=True)
class KernelWork(KernelCause):
    """A kernel that runs longer or more often, with no other cause found."""

    kind = "work"
    launches: Counts | None = None  # if their number changed
    is_per_launch: bool = True  # or else it is only launched more often, and the place is its launch
    resources: tuple[Counts, ...] = ()  # those of its shape and resources that changed
    grew_with_its_grid: bool = False  # it has more threads, and each takes about as long as before
    has_same_sites: bool = True
    atomics: tuple[Site, ...] = ()
    crowding: Crowding = "uncounted"
    busiest: Counts | None = None
    uncounted: str | None = None  # why the counters could not be read
    may_migrate: bool = False  # the program uses managed memory, and the trace holds no migration


@dataclass(frozen=True, kw_only=True)
class Spill(KernelCause):
    """A kernel keeps more in local memory. The place is the kernel's first line."""

    kind = "spill"
    local_bytes: Counts  # of a thread
    registers: Counts  # likewise


@dataclass(frozen=True, kw_only=True)
class LowerOccupancy(KernelCause):
    """Fewer of a kernel's warps fit on a multiprocessor. The place is the kernel's first line."""

    kind = "occupancy"
    occupancy: Counts  # the share of a multiprocessor's warps
    registers: Counts  # of a thread
    shared_bytes: Counts  # of a block
    threads: Counts  # likewise


@dataclass(frozen=True, kw_only=True)
class Migration(Cause):
    """Managed pages that move. The place is the host's line that touches them, or else the one that allocated them."""

    kind = "migration"
    allocations: tuple[str, ...]
    to_gpu: Counts  # bytes
    from_gpu: Counts  # likewise
    moves: Counts
    stalled: tuple[str, ...] = ()  # the kernels that take longer while their pages arrive
    is_touched_there: bool = False  # by the host, at the place

    @property
    def data(self) -> tuple[str, ...]:
        return self.allocations


@dataclass(frozen=True, kw_only=True)
class Copying(Cause):
    """Copies that are new, more or larger. The place is the line that asks for them."""

    kind = "work"
    direction: str  # such as "copy to the GPU" or "copy between GPUs"
    copies: Counts
    size: Counts  # bytes in all
    is_pageable: bool = False


@dataclass(frozen=True, kw_only=True)
class PageableCopy(Cause):
    """Copies from or to host memory that is not pinned. The place is the line that asks for them."""

    kind = "pageable"
    direction: str
    size: Counts  # the bytes that are copied this way


@dataclass(frozen=True, kw_only=True)
class LostOverlap(Cause):
    """GPU work that takes as long as before, and no longer runs beside other work. The place is its launch."""

    kind = "overlap"
    at_once: Counts  # how many pieces of work the GPU had while this one ran, on average
    streams: Counts | None = None  # that it runs in, if those became fewer
