"""Turns the rows of two traces into sides that can be compared, despite renamed functions and a busy machine."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from atomics.analysis.causes.sides import Group, Sides, Spent, Spot, clock_of, clocks_by_line, spot_of
from atomics.model import Run
from atomics.model.parts import STARTING_CUDA, part
from atomics.model.trace import Trace
from atomics.profile.cases import Parts
from atomics.profile.stacks import entry_of, in_system, site_of

LEAST_OF_CHANGE, LEAST_OF_PROGRAM, LEAST_COST = 0.05, 0.01, 0.03
TICK_SECONDS = 0.005  # the grain of the operating system's own accounts
ALIKE = 1.3  # a function that went and one that came are one that was renamed, if their times differ by less
LEAST_RENAMED = 0.02  # seconds; a briefer function may just have missed one side's samples


def of_two(base: Run, new: Run, change: float) -> Sides:
    traces = base.trace or Trace(), new.trace or Trace()
    by_lines = len({_has_lines(each) for each in traces}) == 1
    before, after = (list(_spent(each, by_lines)) for each in traces)
    stretch = min(_stretch(before), _stretch(after))
    before, after = _stretched(before, stretch), _stretched(after, stretch)
    before, after = _unwrapped(before, after), _unwrapped(after, before)
    both = Group(_renamed(before, after), after)
    return Sides(both, both, base, new, change, max(LEAST_OF_CHANGE * change, LEAST_OF_PROGRAM * traces[0].seconds))


def of_one(run: Run) -> Sides:
    trace = run.trace or Trace()
    rows = Group([], list(_spent(trace, by_lines=True)))
    return Sides(rows, rows, None, run, trace.seconds, LEAST_COST * trace.seconds)


def _spent(trace: Trace, by_lines: bool) -> Iterator[Spent]:
    parts, share = Parts(trace), 1 / max(len(trace.executions), 1)
    spot, entry = cache(spot_of), cache(entry_of)
    for row in (each for each in trace.rows if each.activity != "span"):
        # CUDA's start is among its spans, with its other calls.
        if not (booking := parts.booking(row)).is_timed_by_cuda and booking.part != ("call", STARTING_CUDA):
            kernel = parts.of_scope[row.scope][1] if row.scope else ""
            grain = row.clock / row.times if row.activity == "running" and row.times else min(row.clock, TICK_SECONDS)
            times = share * row.clock, share * row.seconds, share * row.times, share**2 * row.clock * grain
            case = part(*parts.on_the_clock(row)).id
            yield Spent(row, *times, *spot(row.stack, kernel, by_lines), entry(row.stack), case, booking.waits)


def _stretch(rows: list[Spent]) -> float:
    """The time spent waiting for a processor, for each second of work."""
    work = clock_of(each for each in rows if not each.waits and each.row.activity != "ready")
    return clock_of(each for each in rows if each.row.activity == "ready") / work if work else 0


def _stretched(rows: list[Spent], stretch: float) -> list[Spent]:
    """On a busy machine, more work also waits longer for a processor. So much of that wait is the work's own doing."""
    if not stretch:
        return rows
    left = 1 - stretch / _stretch(rows)

    def factor(spent: Spent) -> float:
        return left if spent.row.activity == "ready" else 1 if spent.waits else 1 + stretch

    return [replace(each, clock=each.clock * factor(each), variance=each.variance * factor(each) ** 2) for each in rows]


def _has_lines(trace: Trace) -> bool:
    return any(line.is_users for row in trace.rows for location in row.stack for line in location.lines)


def _unwrapped(rows: list[Spent], others: list[Spent]) -> list[Spent]:
    """An atomic in a wrapper that only this side has goes by the wrapper's caller, if it left that for the wrapper."""
    locations = {location for each in others for location in each.stack}
    known = {each.function for each in others} | {line.function for each in locations for line in each.lines}
    left = _with_atomics(others) - _with_atomics(rows)

    def moved(spent: Spent) -> Spent:
        if spent.function in known or not spent.line or not _with_atomics([spent]):
            return spent
        outer = (replace(each, lines=tuple(line for line in each.lines if line != spent.line)) for each in spent.stack)
        spot, function, line = spot_of(tuple(outer), spent.spot.kernel)
        return replace(spent, spot=spot, function=function, line=line) if spot in left else spent

    return list(map(moved, rows))


def _with_atomics(rows: list[Spent]) -> set[Spot]:
    """The locks inside the system's libraries are not the program's atomics."""
    return {each.spot for each in rows if not in_system(each.stack) and site_of(each.stack)}


def _renamed(before: list[Spent], after: list[Spent]) -> list[Spent]:
    """The baseline's rows, with the new name of each function or kernel that only one side has."""
    groups = Group(before, after).by(lambda each: each.spot)
    gone = {spot: group.before for spot, group in groups.items() if not group.after}
    came = {spot: group.after for spot, group in groups.items() if not group.before}
    names = {}
    for spot in sorted(came, key=lambda each: -clock_of(came[each]))[:100]:
        lines, clock = clocks_by_line(came[spot]).keys() - {0}, clock_of(came[spot])
        same_lines = (
            old
            for old in gone
            if (old.kernel, old.file) == (spot.kernel, spot.file) and lines & clocks_by_line(gone[old]).keys()
        )
        same_time = (old for old in gone if LEAST_RENAMED < clock / ALIKE < clock_of(gone[old]) < clock * ALIKE)
        if old := next(same_lines, None) or next(same_time, None):
            names[old] = spot
            del gone[old]
    return [replace(each, spot=names[each.spot]) if each.spot in names else each for each in before]
