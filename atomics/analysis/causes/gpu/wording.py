"""The words for the causes that only a GPU has."""

from collections.abc import Iterator, Sequence

from rich.filesize import decimal

from atomics.analysis.causes.wording import at_line, became, evidence_of, listed
from atomics.model.causes import Cause, Counts
from atomics.model.gpu_causes import (
    Copying,
    GpuContention,
    KernelWork,
    LostOverlap,
    LowerOccupancy,
    Migration,
    PageableCopy,
    Spill,
)
from atomics.model.sites import Site

LINES_NAMED = 4


@evidence_of.register
def _of_contention(cause: GpuContention) -> list[str]:
    busiest, share, lines = cause.busiest, cause.share, _lines(cause.sites)
    if busiest.before:
        counts = f"{became(busiest)} requests a launch, and {share.before:.1%} became {share.after:.1%} of them all"
    else:
        counts = f"{busiest.after:,.0f} requests a launch, {share.after:.1%} of them all"
    several = [f"the counters do not tell which of {_named(lines)} it is"] if len(lines) > 1 else []
    where = "" if several else at_line(cause)
    return [f"atomics meet on few addresses{where}", f"the L2 cache's busiest slice: {counts}", *several]


@evidence_of.register
def _of_spill(cause: Spill) -> list[str]:
    return [f"a spill to local memory{at_line(cause)}", *_resources([cause.local_bytes, cause.registers])]


@evidence_of.register
def _of_occupancy(cause: LowerOccupancy) -> list[str]:
    fall = f"occupancy fell from {cause.occupancy.before:.0%} to {cause.occupancy.after:.0%}"
    return [f"{fall}{at_line(cause)}", *_resources([cause.registers, cause.shared_bytes, cause.threads])]


@evidence_of.register
def _of_kernel_work(cause: KernelWork) -> list[str]:
    if not cause.is_rise:
        return [f"work{at_line(cause)}", *([f"{cause.launches.after:,.0f} launches"] if cause.launches else [])]
    if not cause.is_per_launch and cause.launches:
        if cause.launches.before:
            return [f"more launches{at_line(cause)}", became(cause.launches)]
        doubt = _on_contention(cause) if cause.atomics and (cause.to_count or cause.uncounted) else ()
        return [f"new launches{at_line(cause)}", became(cause.launches), *doubt]
    details = _resources([*filter(None, [cause.launches]), *cause.resources])
    details += ["no atomic or fence changed"] if cause.has_same_sites else []
    details += _on_contention(cause) if cause.atomics and not cause.grew_with_its_grid else []
    details += ["the program uses managed memory, and no migration of it was recorded"] if cause.may_migrate else []
    return [f"{'larger' if cause.grew_with_its_grid else 'longer'} launches{at_line(cause)}", *details]


def _on_contention(cause: KernelWork) -> Iterator[str]:
    def suspect(sites: Sequence[Site], why: str) -> str:
        lines = f" ({_named(_lines(sites))})" if _lines(sites) else ""
        return f"contention at its atomics{lines} is the suspect, but {why}"

    shared = [site for site in cause.atomics if site.memory == "shared"]
    if cause.crowding == "ruled out" or len(shared) == len(cause.atomics):
        if len(shared) < len(cause.atomics):
            yield "the L2 cache's counters show that it is not contention in global memory"
        if shared:
            yield suspect(shared, "the counters do not see shared memory")
    elif cause.crowding == "more requests" and cause.busiest:
        yield f"atomic requests at the L2 cache's busiest slice: {became(cause.busiest)} a launch"
        yield "they rose no faster than its other atomics, as with more data"
    elif cause.crowding == "not slow when counted":
        yield suspect(cause.atomics, "the launches that were counted were not the slow ones")
    elif cause.crowding == "mixed":
        yield suspect(cause.atomics, "other slower kernels run the same code, and only some launches show it")
    else:
        yield suspect(cause.atomics, f"it was not measured: {cause.uncounted or '`atomics ab` reads the counters'}")


@evidence_of.register
def _of_migration(cause: Migration) -> list[str]:
    where = f", touched at {cause.place.source}" if cause.is_touched_there else "" if cause.data else at_line(cause)
    ways = {"to the GPU": cause.to_gpu, "from the GPU": cause.from_gpu}
    sizes = [f"{way}: {_sizes(size, cause)}" for way, size in ways.items() if size.after]
    return [
        f"managed pages migrate{where}",
        *([f"they belong to {listed(list(cause.allocations))}"] if cause.allocations else []),
        *sizes,
        f"transfers: {_numbers(cause.moves, cause)}",
        *([f"kernel {listed(list(cause.stalled))} waits for them"] if cause.stalled else []),
    ]


@evidence_of.register
def _of_copying(cause: Copying) -> list[str]:
    if not cause.is_rise:
        lead = "a"
    elif not cause.copies.before:
        lead = "a new"
    else:
        lead = "more time for a"
    pageable = ["the host's memory is pageable"] if cause.is_pageable else []
    amounts = [f"copies: {_numbers(cause.copies, cause)}", f"in all: {_sizes(cause.size, cause)}"]
    return [f"{lead} {cause.direction}{at_line(cause)}", *amounts, *pageable]


@evidence_of.register
def _of_pageable(cause: PageableCopy) -> list[str]:
    now = "now " if cause.is_rise else ""
    size = f"copied this way: {_sizes(cause.size, cause)}"
    return [f"a {cause.direction} {now}uses pageable memory{at_line(cause)}", size]


@evidence_of.register
def _of_overlap(cause: LostOverlap) -> list[str]:
    at_once = f"pieces of work at once: {cause.at_once.before:.1f} became {cause.at_once.after:.1f}"
    return [f"GPU work no longer overlaps{at_line(cause)}", at_once, *_resources([*filter(None, [cause.streams])])]


def _resources(counts: Sequence[Counts]) -> list[str]:
    return [f"{each.name}: {became(each)}" for each in counts if each.before != each.after]


def _numbers(counts: Counts, cause: Cause) -> str:
    return became(counts) if cause.is_rise and round(counts.before) != round(counts.after) else f"{counts.after:,.0f}"


def _sizes(size: Counts, cause: Cause) -> str:
    before, after = decimal(round(size.before)), decimal(round(size.after))
    return f"{before} became {after}" if cause.is_rise and before != after else after


def _lines(sites: Sequence[Site]) -> list[str]:
    return list(dict.fromkeys(site.source for site in sites if site.source))


def _named(lines: list[str]) -> str:
    return listed([*lines[:LINES_NAMED], *([f"{len(lines) - LINES_NAMED} more"] if lines[LINES_NAMED:] else [])])
