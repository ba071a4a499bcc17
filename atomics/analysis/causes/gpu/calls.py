"""The host's time in CUDA's calls, by the user's line."""

from dataclasses import replace

from atomics.analysis.causes.counts import is_kokkos_fence, is_more, is_notable, is_view, most_risen_count
from atomics.analysis.causes.gpu.spans import of_kind, rise_of, risen_lines
from atomics.analysis.causes.gpu.waits import POLLING
from atomics.analysis.causes.sides import Group, Sides, joined, totals
from atomics.model import Run
from atomics.model.causes import Allocation, Cause, MoreFences, PoolRelease, Waiting, Work
from atomics.model.parts import POOL_RELEASE
from atomics.model.trace import Trace
from atomics.profile.spans import ALLOCATING, SYNCHRONISING

LEAST_OWN = 0.1  # of the rise of a wait. One that is nearly all the GPU's doing is no cause.
MOST_FENCES_NAMED = 2


def cuda_calls(sides: Sides) -> tuple[list[Cause], Sides]:
    calls = sides.spans.only(of_kind("call"))
    found = [
        _cause(sides, name, line, is_new=not group.before)
        for name, group in calls.by(lambda each: each.entry).items()
        for line in _places(sides, name, group)
    ]
    return [cause for cause in found if cause], sides.without([calls])


def _places(sides: Sides, name: str, group: Group) -> list[Group]:
    """Synchronises that were added in many places are one cause, as a tool or a setting adds them all."""
    lines = risen_lines(sides, group)
    if not SYNCHRONISING.search(name) or len(lines) <= MOST_FENCES_NAMED:
        return lines
    return [replace(joined(lines), more_places=sum(1 + each.more_places for each in lines) - 1)]


def _cause(sides: Sides, name: str, rows: Group, *, is_new: bool) -> Cause | None:
    common, counts = sides.common(rows), totals(name, rows, lambda each: each.count)
    base, changed = sides.base or sides.new, counts if is_notable(counts) else None
    if name == POOL_RELEASE:
        return PoolRelease(**common)
    if ALLOCATING.match(name):
        view = most_risen_count(base, sides.new, is_view)
        is_new = is_new and sides.base is not None
        return Allocation(**common, call=name, counts=changed, view=view, from_pool="Async" in name, is_new=is_new)
    is_asked_for_more = sides.base and is_more(counts) and not POLLING.search(name)
    if rows.rise < LEAST_OWN * rise_of(rows, lambda each: each.seconds) and not is_asked_for_more:
        return None
    if not SYNCHRONISING.search(name):
        return Work(**common, inside=name, launches=changed, finding="unknown")
    if is_more(counts):
        return MoreFences(**common, counts=counts, kokkos=most_risen_count(base, sides.new, is_kokkos_fence))
    # A thread that spins in a call may lose its processor there, and then comes back late.
    seconds = rows.rise - max(0, _ready(sides.new) - _ready(base))
    return Waiting(**sides.common(rows, seconds), entry=name) if seconds >= sides.least else None


def _ready(run: Run) -> float:
    """The seconds for which an execution waited for a processor."""
    trace = run.trace or Trace()
    return sum(row.clock for row in trace.rows if row.activity == "ready") / max(len(trace.executions), 1)
