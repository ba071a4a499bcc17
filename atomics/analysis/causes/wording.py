"""The words for each kind of cause. A finding's `evidence` is these words too, and no code reads them back."""

import re
from collections.abc import Iterator
from functools import singledispatch
from typing import Any

from atomics.analysis.site_changes import SiteChange, said
from atomics.codegen.names import without_arguments
from atomics.model.causes import (
    Allocation,
    Cause,
    Contention,
    Counts,
    FalseSharing,
    FewerThreads,
    HotSite,
    LockWait,
    MoreFences,
    NewCall,
    OtherLibrary,
    PageFaults,
    PoolRelease,
    Scheduling,
    Setting,
    Use,
    Waiting,
    Work,
)
from atomics.model.parts import READY

LINES_NAMED = 2
LONGEST_NAME = 40  # that keeps its template arguments
PARTS_NAMED, SLOTS_NAMED = 4, 2
_INDEX = re.compile(r"\[\d+\]")


def text_of(cause: Cause) -> str:
    """One line: what, and then where."""
    place = cause.place
    owner = f"kernel {place.kernel}" if place.kernel else place.function
    more = (
        f" and {cause.more_places:,} more place{'s' if cause.more_places > 1 else ''}" if cause.more_places > 0 else ""
    )
    what, *details = evidence_of(cause)
    return "; ".join([f"{what}{f' in {owner}' if owner else ''}{more}", *details])


def as_json(cause: Cause) -> dict[str, Any]:
    place = cause.place
    return {
        "kind": cause.kind,
        "added_seconds": cause.seconds,
        "function": place.function or place.kernel,
        "source": place.source,
        "data": list(cause.data),
        "text": text_of(cause),
        "kernel": place.kernel,
    }


@singledispatch
def evidence_of(cause: Cause) -> list[str]:
    """What happened and on which line, and then any details."""
    raise NotImplementedError(cause.kind)


@evidence_of.register
def _of_site(cause: HotSite) -> list[str]:
    return [*_site_change(cause), *([f"threads contend for {cause.contended}"] if cause.contended else [])]


def _site_change(cause: HotSite) -> list[str]:
    sites, mechanism = list(cause.sites), cause.sites[0].mechanism
    noun = {"native": "native atomic", "cas": "CAS loop", "library": "atomic in a library"}.get(mechanism, mechanism)
    if cause.change == "began":
        return [said(f"{noun} that has begun to run", sites)]
    if cause.change == "held":
        return [said(noun, sites)]
    is_unplaced = cause.place.source and not any(site.source for site in sites)
    launch = [f"it is launched at {cause.place.source}"] if cause.on_gpu and is_unplaced else []
    if cause.change == "global":
        return [said("an atomic moved from shared to global memory", sites), *launch]
    return [str(SiteChange(cause.change, sites, cause.old_scope)), *launch]


@evidence_of.register
def _of_call(cause: NewCall) -> list[str]:
    if cause.is_indirect:
        return [f"a new call through a pointer{at_line(cause)}", f"it goes to {_brief(cause.callee)}"]
    return [
        f"a new call of {_brief(cause.callee)}{at_line(cause)}",
        *(["it is no longer inlined"] if cause.was_inlined else []),
    ]


@evidence_of.register
def _of_lock(cause: LockWait) -> list[str]:
    if cause.is_inside:
        lock = f"the lock inside {cause.entry}"
    elif cause.lock and not cause.lock.endswith(f" at {cause.place.source}"):  # as a runtime allocates it on first use
        lock = f"the lock {cause.lock}".replace("the lock the block", "the lock in the block")
    else:
        lock = f"a lock ({cause.entry})" if cause.entry else "a lock"
    action = "waiting for" if cause.is_contended else "taking and freeing"
    holder = [f"its holder runs {cause.holder}"] if cause.holder else []
    return [f"{action} {lock}{at_line(cause)}", *holder, *_settings(cause.settings)]


@evidence_of.register
def _of_false_sharing(cause: FalseSharing) -> list[str]:
    lines = "cache lines" if any(use.is_spread for use in cause.uses) else "a cache line"
    return [f"false sharing: {_uses(cause.uses)} share {lines}"]


@evidence_of.register
def _of_contention(cause: Contention) -> list[str]:
    count = "a reference count, " if cause.counts_references else ""
    return [f"threads contend for {count}{_uses(cause.uses)}"]


@evidence_of.register
def _of_scheduling(cause: Scheduling) -> list[str]:
    return [f"threads fetch many small chunks of the OpenMP loop{at_line(cause)}", *_settings(cause.settings)]


def _uses(uses: tuple[Use, ...]) -> str:
    """Each piece of data once, with the lines that write and read it."""
    by_data: dict[str, list[Use]] = {}
    for use in uses:
        by_data.setdefault(_slots(use, uses) or _used(use), []).append(use)
    return listed([f"{data} ({', '.join(_verbs(own))})" for data, own in by_data.items()])


def _slots(use: Use, uses: tuple[Use, ...]) -> str | None:
    """One name for several slots of an array, which would fill the line. They often differ between executions."""
    if len(names := {_INDEX.sub("[…]", field) for field in use.fields}) != 1 or use.is_spread:
        return None
    fields = {field for each in uses for field in each.fields if _INDEX.sub("[…]", field) in names}
    return f"slots of {names.pop()}" if len(fields) > SLOTS_NAMED else None


def _verbs(uses: list[Use]) -> Iterator[str]:
    for verb, writes in (("written", True), ("read", False)):
        if own := [use for use in uses if use.writes == writes]:
            sources = listed(list(dict.fromkeys(use.source for use in own if use.source)))
            yield f"{verb} at {sources}" if sources else verb


def _used(use: Use) -> str:
    if not use.whole:
        return "unnamed data"
    if use.kind == "stack":
        return f"data on {use.whole}"
    if use.is_of_neighbours:
        return use.whole.replace("the block", "neighbouring blocks", 1)
    if use.is_spread or len(use.offsets) > PARTS_NAMED:
        return f"parts of {use.whole.replace('the block', 'the memory', 1)}"
    if use.fields:
        return listed(list(use.fields))
    return f"{'offsets' if len(use.offsets) > 1 else 'offset'} {listed(list(map(str, use.offsets)))} of {use.whole}"


def listed(texts: list[str]) -> str:
    return f"{', '.join(texts[:-1])} and {texts[-1]}" if len(texts) > 1 else "".join(texts)


@evidence_of.register
def _of_allocation(cause: Allocation) -> list[str]:
    details = []
    if counts := cause.counts:
        noun = "frees" if any(word in cause.call for word in ("Free", "Release", "Unmap")) else "allocations"
        details.append(_changed(noun, counts, cause, is_estimate=not cause.call))
    if cause.sizes:
        details.append(_changed("bytes", cause.sizes, cause, is_estimate=not cause.call))
    if cause.from_pool:
        details.append("now from a pool" if cause.is_new else "from a pool")
    return [
        f"time in {cause.call or 'the allocator'}{at_line(cause)}",
        *details,
        *_view(cause.view),
        *_settings(cause.settings),
    ]


@evidence_of.register
def _of_pool(cause: PoolRelease) -> list[str]:
    what = f"the pool of cudaMallocAsync gives its memory back in each synchronise{at_line(cause)}"
    return [what, "raise its release threshold"]


@evidence_of.register
def _of_faults(cause: PageFaults) -> list[str]:
    counts = _changed("page faults", cause.counts, cause)
    first = [f"page faults{at_line(cause)}", counts] if any(cause.place) else [counts]
    managed = ["they may be those of managed pages that come back from the GPU"] if cause.may_be_managed else []
    return [*first, *managed, *_view(cause.view), *_settings(cause.settings)]


@evidence_of.register
def _of_fences(cause: MoreFences) -> list[str]:
    kokkos = [f'Kokkos\' fence "{cause.kokkos.name}": {became(cause.kokkos)}'] if cause.kokkos else []
    if not cause.place.source:
        return [_changed("fences", cause.counts, cause), *kokkos]
    what = f"{'more ' if cause.is_rise else ''}fences{at_line(cause)}"
    return [what, _changed(f"calls of {cause.counts.name}", cause.counts, cause), *kokkos]


@evidence_of.register
def _of_waiting(cause: Waiting) -> list[str]:
    if not cause.entry:
        return [f"threads {READY}", "other work, or the program's own pinning, kept them off the cores"]
    runtime = f" ({cause.runtime})" if cause.runtime and cause.runtime not in cause.entry else ""
    return [f"waiting in {cause.entry}{runtime}{at_line(cause)}", *_settings(cause.settings)]


@evidence_of.register
def _of_fewer_threads(cause: FewerThreads) -> list[str]:
    threads = f"{cause.threads.before:.1f} became {cause.threads.after:.1f}"
    return [f"fewer threads share the work{at_line(cause)}", threads, *_settings(cause.settings)]


@evidence_of.register
def _of_library(cause: OtherLibrary) -> list[str]:
    if not cause.before:
        what = f"{cause.library} is newly loaded"
    else:
        what = (
            f"another build of {cause.library}"
            if cause.before == cause.after
            else f"{cause.before} became {cause.after}"
        )
    called = f", called at {cause.place.source}" if cause.place.source else ""
    return [f"{what}{called}", *([f"{cause.inside} rose most"] if cause.inside else [])]


@evidence_of.register
def _of_work(cause: Work) -> list[str]:
    more, inside = "more " if cause.is_rise else "", f" in {_brief(cause.inside)}" if cause.inside else ""
    where = f"{inside}{',' if inside and cause.place.source else ''}{at_line(cause)}"
    launches = [_changed("calls" if cause.inside else "launches", cause.launches, cause)] if cause.launches else []
    match cause.finding:
        case "plain":
            return [f"{more}work{where}", *launches, *(["it is not atomics, locks or allocation"] if more else [])]
        case "beside contention":
            return [f"{more}time{where}", *launches, "threads fight over data there, which may be why"]
        case "unchanged":
            why = "they run more often, or threads meet at them more"
            return [f"more time at unchanged atomics{at_line(cause)}", *(launches or [why])]
        case "at atomics":
            return [*launches, "the rise is at atomics", "this trace's format does not tell at which"]
        case "not at atomics":
            return [*launches, "the rise is not at atomics, and no call changed"]
        case "unsampled":
            lines = [line for line in cause.atomics if line]
            named = f" ({', '.join(lines)})" if 0 < len(lines) <= LINES_NAMED else ""
            doubt = [f"contention at its atomics{named} is not ruled out"] if cause.atomics else []
            return launches or ["no atomic or fence changed", *doubt]
    return [f"{more}time{where}", *launches]


def _brief(name: str) -> str:
    return without_arguments(name).partition("<")[0] if len(name) > LONGEST_NAME else name


def at_line(cause: Cause) -> str:
    return f" at {cause.place.source}" if cause.place.source else ""


def _changed(noun: str, counts: Counts, cause: Cause, *, is_estimate: bool = False) -> str:
    about = "about " if is_estimate else ""
    if not cause.is_rise:
        return f"{about}{counts.after:,.0f} {noun}"
    return f"{'more' if counts.after > counts.before else 'fewer'} {noun}: {about}{became(counts)}"


def became(counts: Counts) -> str:
    return f"{counts.before:,.0f} became {counts.after:,.0f}"


def _view(counts: Counts | None) -> list[str]:
    return [f'Kokkos\' allocation "{counts.name}": {became(counts)}'] if counts else []


def _settings(settings: tuple[Setting, ...]) -> list[str]:
    return [f"{name} went from {before or 'unset'} to {after or 'unset'}" for name, before, after in settings]
