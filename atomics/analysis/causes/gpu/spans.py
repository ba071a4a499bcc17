"""What CUDA recorded, as rows that the detectors group and claim as they do the host's samples."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from atomics.analysis.causes.sides import MOST_OF_CHANGE, Group, Sides, Spent, Spot, clock_of, joined, spot_of
from atomics.model import Run
from atomics.model.parts import STARTING_CUDA, part
from atomics.model.trace import Location, Row, Scope, ScopeKind, Trace
from atomics.profile.spans import scope_parts
from atomics.profile.stacks import is_starting_cuda

GPU_WORK: tuple[ScopeKind, ...] = ("gpu kernel", "copy", "migration")
LEAST_OF_ITSELF = 0.1  # less than on the host, since a GPU's times are steadier
MOST_MOVED = 1.25  # of a rise: if its lines rose by more, time only moved between them


def spans_of(run: Run, joined_ids: Mapping[str, str]) -> list[Spent]:
    """`joined_ids` holds the id under which a renamed kernel is compared."""
    return list(_spans(run.trace, joined_ids)) if run.trace and run.trace.uses_cuda else []


def _spans(trace: Trace, joined_ids: Mapping[str, str]) -> Iterator[Spent]:
    parts, share, on_the_host = scope_parts(trace), 1 / max(len(trace.executions), 1), cache(spot_of)
    for row in map(_start_as_a_call, trace.rows):
        if row.activity == "span" and row.scope and row.scope.kind in (*GPU_WORK, "call"):
            key = parts.get(row.scope, ("call", STARTING_CUDA))
            spot, function, line = on_the_host(tuple(each for each in row.stack if not _is_on_gpu(each)), "")
            yield Spent(
                row,
                clock=share * row.clock,
                seconds=share * row.seconds,
                count=share * row.times,
                variance=0,
                # Without its file: the two sides are often two copies of a script.
                spot=Spot(key[1] if row.scope.kind == "gpu kernel" else "", "", spot.function),
                function=function,
                line=line,
                entry=key[1],
                part=joined_ids.get(part(*key).id, part(*key).id),
                waits=False,
                size=share * row.size,
                covered=share * row.covered,
            )


def _start_as_a_call(row: Row) -> Row:
    if row.activity == "span" or not (row.clock and is_starting_cuda(row.stack)):
        return row
    return row._replace(activity="span", scope=Scope("call", STARTING_CUDA), seconds=row.clock, times=0)


def kernel_location(spent: Spent) -> Location | None:
    return spent.stack[0] if spent.stack and _is_on_gpu(spent.stack[0]) else None


def _is_on_gpu(location: Location) -> bool:
    return location.function.mapping.role == "gpu"


def of_kind(*kinds: ScopeKind) -> Callable[[Spent], bool]:
    return lambda spent: spent.row.scope is not None and spent.row.scope.kind in kinds


def label_of(spent: Spent) -> str:
    return spent.row.scope.label if spent.row.scope else ""


def rise_of(group: Group, value: Callable[[Spent], float]) -> float:
    return sum(map(value, group.after)) - sum(map(value, group.before))


def has_risen(sides: Sides, group: Group, seconds: float | None = None) -> bool:
    """`seconds` is the part of the group's rise that is in question."""
    rise = group.rise if seconds is None else seconds
    is_large = rise >= LEAST_OF_ITSELF * clock_of(group.before) or rise >= MOST_OF_CHANGE * sides.change > 0
    return bool(group.after) and is_large and rise >= sides.least and sides.is_steady(group)


def by_users_line(group: Group) -> list[Group]:
    return [own for function in group.by(lambda each: each.spot).values() for own in function.by_line().values()]


def risen_lines(sides: Sides, group: Group) -> list[Group]:
    """The user's lines at which it rose. It stays whole where its lines do not match between the sides."""
    if not has_risen(sides, group):
        return []
    lines = sides.risen(by_users_line(group))
    return lines if 0 < sum(each.rise for each in lines) <= MOST_MOVED * group.rise else [group]


def lengthened(rows: list[Spent], seconds: float, weight: Callable[[Spent], float]) -> list[Spent]:
    """With so much more time on the clock between them."""
    whole = sum(map(weight, rows))
    return [replace(each, clock=each.clock + seconds * weight(each) / whole) for each in rows] if whole else rows


def with_rows(sides: Sides, old: Iterable[Group], new: Iterable[Group]) -> Sides:
    """Without the `old` rows, and with the `new` spans."""
    kept = sides.without(old)
    return replace(kept, spans=joined([kept.spans, *new]))
