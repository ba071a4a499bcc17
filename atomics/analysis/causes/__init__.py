"""Why a traced program takes longer. A cause is named only if the samples at its own addresses rose by that much.

Each detector takes the rows that it can speak for and passes the rest on, so no second has two causes.
"""

from collections.abc import Sequence
from dataclasses import replace

from atomics.analysis.causes.calls import new_calls
from atomics.analysis.causes.gpu import ON_THE_GPU
from atomics.analysis.causes.gpu.hiding import Felt, as_felt, felt_shares
from atomics.analysis.causes.gpu.kernels import kernels
from atomics.analysis.causes.gpu.spans import spans_of
from atomics.analysis.causes.locks import locks, locks_inside_calls
from atomics.analysis.causes.matching import of_one, of_two
from atomics.analysis.causes.memory import allocations, page_faults
from atomics.analysis.causes.scheduling import scheduling
from atomics.analysis.causes.sharing import contention, false_sharing
from atomics.analysis.causes.sides import Detector, Group, Sides
from atomics.analysis.causes.sites import changed_sites, hot_sites
from atomics.analysis.causes.waiting import fewer_threads, waits
from atomics.analysis.causes.work import libraries, work
from atomics.analysis.parts import joined_ids
from atomics.model import Run
from atomics.model.causes import Cause

# The more exact explanation comes first.
_OF_BOTH: Sequence[Detector] = (
    scheduling,
    locks_inside_calls,  # with the data that they guard, which the user cannot pad
    false_sharing,  # also between mutexes
    locks,
    contention,
    page_faults,
    allocations,
    waits,
)
OF_A_RISE: Sequence[Detector] = (changed_sites, *_OF_BOTH, new_calls, fewer_threads, libraries, work)
OF_ONE_TRACE: Sequence[Detector] = (*_OF_BOTH, hot_sites, work)


def causes_in_rows(base: Run, new: Run, change: float, *, is_slower: bool = False) -> list[Cause]:
    """For two traces that both hold rows. `change` is that of the program's time, in seconds.

    If the program `is_slower`, a rise that the host or the GPU hid from the clock is left out.
    """
    sides = sides_of(base, new, change)
    return _detected(sides, OF_A_RISE, felt_shares(sides) if is_slower else Felt())


def costs(run: Run) -> list[Cause]:
    """What one trace's time went to."""
    return _detected(sides_of(None, run, 0), OF_ONE_TRACE, Felt()) if run.trace else []


def sides_of(base: Run | None, new: Run, change: float) -> Sides:
    """The samples and the spans of one trace, or of two."""
    if not base:
        return replace(of_one(new), spans=Group([], spans_of(new, {})))
    old_ids, new_ids = joined_ids(base, new)
    return replace(of_two(base, new, change), spans=Group(spans_of(base, old_ids), spans_of(new, new_ids)))


def are_sampled(*runs: Run) -> bool:
    return all(run.trace and run.trace.is_sampled for run in runs)


def _detected(sides: Sides, on_the_host: Sequence[Detector], felt: Felt) -> list[Cause]:
    detectors = [(each, felt.gpu if each is kernels else 1) for each in ON_THE_GPU if sides.spans.after]
    detectors += [(each, felt.host) for each in on_the_host if are_sampled(sides.base or sides.new, sides.new)]
    causes: list[Cause] = []
    for detect, share in detectors:
        found, sides = detect(sides)
        causes += as_felt(found, share, sides.least)
    return sorted(causes, key=lambda cause: -cause.seconds)
