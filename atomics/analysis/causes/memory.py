"""Time in the allocator, and in the operating system for fresh pages."""

from collections.abc import Callable

from atomics.analysis.causes.counts import is_view, most_risen_count
from atomics.analysis.causes.gpu.memory import FROM_THE_GPU
from atomics.analysis.causes.gpu.spans import rise_of
from atomics.analysis.causes.locks import SETTINGS
from atomics.analysis.causes.sides import Group, Sides, Spent, totals
from atomics.model import Run
from atomics.model.causes import Allocation, Counts, PageFaults
from atomics.model.trace import Scope, Trace
from atomics.profile.stacks import is_allocating

NOTABLE_ESTIMATE = 1.3
LEAST_MANAGED = 0.1  # transfers from a GPU for each fault, for those to be the reason


def page_faults(sides: Sides) -> tuple[list[PageFaults], Sides]:
    rows = sides.left.only(lambda each: each.row.activity == "faulting")
    returned = _returned_from_a_gpu(sides.new) - _returned_from_a_gpu(sides.base)
    causes = [
        PageFaults(
            **sides.common(group),
            counts=totals("page faults", group, lambda each: each.count),
            view=_view(sides),
            settings=sides.settings(SETTINGS),
            may_be_managed=returned >= LEAST_MANAGED * rise_of(group, lambda each: each.count) > 0,
        )
        for group in sides.risen(rows.by(lambda each: each.spot).values())
    ]
    return causes, sides.without([rows])


def _returned_from_a_gpu(run: Run | None) -> float:
    """The transfers of managed pages in an execution."""
    trace = (run and run.trace) or Trace()
    moves = (row for row in trace.rows if row.scope == Scope("migration", FROM_THE_GPU))
    return sum(row.times for row in moves) / max(len(trace.executions), 1)


def allocations(sides: Sides) -> tuple[list[Allocation], Sides]:
    rows = sides.left.only(lambda each: _is_count(each) or is_allocating(each.stack))
    recorded = sides.everything.only(_is_count)
    is_counted = bool(recorded.after and (recorded.before or not sides.base))  # or zero would mean only "not recorded"
    causes = []
    for group in sides.risen(rows.by(lambda each: each.spot).values()):
        blocks = group.only(lambda each: is_counted and _is_count(each))
        causes.append(
            Allocation(
                **sides.common(group),
                counts=_estimated("allocations", blocks, lambda each: each.count),
                sizes=_estimated("bytes", blocks, lambda each: each.count * each.row.size / (each.row.times or 1)),
                view=_view(sides),
                settings=sides.settings(SETTINGS),
            )
        )
    return causes, sides.without([rows])


def _is_count(spent: Spent) -> bool:
    return spent.row.activity == "allocating"


def _estimated(name: str, group: Group, value: Callable[[Spent], float]) -> Counts | None:
    """From sampled allocations, so to two figures, and only if the sides differ by more than sampling could."""
    before, after = (float(f"{each:.2g}") for each in totals(name, group, value)[1:])
    differs = max(before, after) > NOTABLE_ESTIMATE * min(before, after)
    return Counts(name, before, after) if after and differs else None


def _view(sides: Sides) -> Counts | None:
    return most_risen_count(sides.base or sides.new, sides.new, is_view)
