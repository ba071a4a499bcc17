"""The host's time that is no cause in itself: its waits for the GPU, and the noise of CUDA's start."""

import re
from dataclasses import replace

from atomics.analysis.causes.counts import is_more
from atomics.analysis.causes.gpu.spans import (
    GPU_WORK,
    by_users_line,
    has_risen,
    lengthened,
    of_kind,
    rise_of,
    with_rows,
)
from atomics.analysis.causes.sides import Group, Sides, Spent, clock_of, totals
from atomics.model.causes import Cause, Work
from atomics.model.parts import START_UPS

LEAST_OF_A_START = 0.3  # of the program's change
POLLING = re.compile(r"(?:Stream|Event)Query")
MOST_BETWEEN = 10  # times the polls' own seconds, for the loop around them. An interpreter's is slow.
LEEWAY = 1.25  # for the error of sampling


def exposed_calls(sides: Sides) -> tuple[list[Cause], Sides]:
    """A call that used to run while the GPU was busy, and now runs while it is idle, is no slower for that.

    It names no cause, but leaves that time for `stalls` to give to the wait that emptied the GPU's queue.
    """
    old, new = [], []
    for group in sides.spans.only(of_kind("call")).by(lambda each: each.entry).values():
        if (exposed := min(group.rise, -rise_of(group, _covered))) > 0:
            share = exposed / clock_of(group.after)
            hidden = [replace(e, clock=e.clock * (1 - share), covered=e.covered + e.clock * share) for e in group.after]
            old.append(group)
            new.append(Group(group.before, hidden))
    return [], with_rows(sides, old, new)


def start_ups(sides: Sides) -> tuple[list[Work], Sides]:
    """CUDA's start varies by tenths of a second, so it gets only what nothing else explains."""
    rows = sides.spans.only(lambda each: each.entry in START_UPS)
    sides = sides.without([rows])
    causes, left = [], min(sides.change, _unexplained(sides) - _stall(sides))
    for name, group in sorted(rows.by(lambda each: each.entry).items(), key=lambda item: -item[1].rise):
        seconds = min(group.rise, left) if sides.base else group.rise
        if has_risen(sides, group, seconds) and (not sides.base or seconds >= LEAST_OF_A_START * sides.change):
            causes.append(Work(**sides.common(group, seconds), inside=name, finding="unknown"))
            left -= seconds
    return causes, sides


def stalls(sides: Sides) -> tuple[list[Cause], Sides]:
    """A wait for a slower kernel is that kernel's. Only a wait that the GPU's work does not explain is the call's own.

    That is the time in which the host used to work beside the GPU. It names no cause, but adds that time to the calls.
    """
    calls, left = sides.spans.only(of_kind("call")), _stall(sides)
    lines = [own for group in calls.by(lambda each: each.part).values() for own in by_users_line(group)]
    old, new = [], []
    for group in sorted(lines, key=_blame, reverse=True):
        if (claim := min(left, rise_of(group, _covered))) > 0:
            old.append(group)
            new.append(Group(group.before, lengthened(group.after, claim, _covered)))
            left -= claim
    return [], with_rows(sides, old, new)


def hosts_spinning(sides: Sides) -> tuple[list[Cause], Sides]:
    """It names no cause, but takes away the samples that are only a wait for the GPU."""
    calls = sides.spans.only(of_kind("call"))
    # The driver spins through the C library and the operating system, and a stack that broke off there hides that.
    unplaced = sides.left.only(lambda each: not _is_placed(each))
    if 0 < unplaced.rise <= _rise(calls):
        sides = sides.without([unplaced])
    polls = calls.only(lambda each: POLLING.search(each.entry))
    if not sides.base or not is_more(totals("polls", polls, lambda each: each.count)):
        return [], sides
    # A loop that polls spends the rest of the GPU's added time between its calls.
    left = min(sides.spans.only(of_kind(*GPU_WORK)).rise - rise_of(calls, _covered), MOST_BETWEEN * _rise(polls))
    functions = sides.left.only(lambda each: each.row.activity == "running").by(lambda each: each.spot).values()
    loop = max(functions, key=lambda each: each.rise, default=Group())
    return [], sides.without([loop]) if 0 < loop.rise <= LEEWAY * left else sides


def _rise(calls: Group) -> float:
    return rise_of(calls, lambda each: each.seconds)


def _is_placed(spent: Spent) -> bool:
    return bool(spent.function or spent.line)


def _stall(sides: Sides) -> float:
    if not sides.base:
        return 0
    waited = rise_of(sides.spans.only(of_kind("call")), _covered)
    return max(0, min(waited - sides.spans.only(of_kind(*GPU_WORK)).rise, _unexplained(sides)))


def _unexplained(sides: Sides) -> float:
    on_the_host = sides.left.only(lambda each: not each.waits and _is_placed(each))
    return sides.change - sides.spans.rise - on_the_host.rise


def _blame(group: Group) -> tuple[bool, float]:
    """A call that is made more often comes first."""
    return is_more(totals("calls", group, lambda each: each.count)), rise_of(group, _covered)


def _covered(spent: Spent) -> float:
    return spent.covered
