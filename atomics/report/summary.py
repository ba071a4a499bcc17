"""The few rows that a person came for."""

from collections.abc import Callable

from atomics.model import Measurement
from atomics.report.grouping import (
    REMEDIES,
    allocator_name,
    axes_of,
    grouped,
    identity,
    is_allocation,
    is_atomic,
    number,
    shared,
    strategy_name,
    without,
)
from atomics.report.kokkos import cliffs, own_twins
from atomics.report.output import Table
from atomics.report.primitives import is_primitive, primitive_table
from atomics.report.remedies import remedies_table
from atomics.report.side_by_side import SHOWN_WHOLE, Row, pivot, side_by_side, thinned
from atomics.report.units import ABSENT, axis_value, described, duration, size

ALLOCATION_TERMS = {
    "threshold": "max: the pool's release threshold is the maximum, not 0",
    "busy": "busy: the host's stall behind a running kernel",
}


def summary_tables(measurements: list[Measurement]) -> list[Table]:
    atomics = grouped(filter(is_atomic, measurements), lambda measurement: measurement.case.params.get("backend"))
    in_kokkos = grouped(atomics.pop("kokkos", []), lambda measurement: measurement.case.params.get("space"))
    primitives = grouped(
        filter(is_primitive, measurements), lambda each: (each.case.family, each.case.params.get("backend"))
    )
    tabled = is_atomic, is_allocation, is_primitive
    others = [each for each in measurements if each.status == "ok" and not any(covers(each) for covers in tabled)]
    tables = [
        *(table for group in atomics.values() for table in (_strategies(group), remedies_table(group))),
        *(_kokkos(group, measurements) for group in in_kokkos.values()),
        _allocators([each for each in measurements if is_allocation(each)]),
        *map(primitive_table, primitives.values()),
        *(_plain(family, group) for family, group in grouped(others, lambda each: each.case.family).items()),
    ]
    return [table for table in tables if table]


def _strategies(measurements: list[Measurement]) -> Table | None:
    rows = pivot(
        [each for each in measurements if each.case.params["strategy"] not in REMEDIES], strategy_name, "strategy"
    )
    return _atomics_table(rows, _telling_atomics) if rows else None


def _kokkos(measurements: list[Measurement], everything: list[Measurement]) -> Table | None:
    """One space's cases, each beside our own strategies on the same job."""
    own = own_twins(everything)
    rows = pivot(measurements, strategy_name, "strategy")
    for row in rows:
        row.cells |= {strategy_name(twin.case.params): twin for twin in own(row.cells["kokkos"])}
    if not rows:
        return None
    table = _atomics_table(rows, lambda all_rows: sorted(all_rows, key=lambda row: _load(row)[1]))
    table.notes[:0] = cliffs(measurements)
    return table


def _atomics_table(rows: list[Row], most_telling_first: Callable[[list[Row]], list[Row]]) -> Table:
    rows = [row for kind in _kinds(rows) for row in sorted(kind, key=_load)]
    shown = thinned(rows, most_telling_first)
    common = without(shared([row.params for row in shown]), "dtype", "threads", "slots")
    axes = [axis for axis in axes_of(row.params for row in shown) if axis not in common]
    labels = {axis: [axis_value(axis, row.params.get(axis, "default")) for row in shown] for axis in axes}
    table = side_by_side(f"Atomics ({described(common)}): time per operation", labels, shown, "native")
    table.notes += _left_out(len(shown), len(rows))
    return table


def _kinds(rows: list[Row]) -> list[list[Row]]:
    return list(grouped(rows, lambda row: identity(row.params, "threads", "slots")).values())


def _load(row: Row) -> tuple[int, int]:
    return number(row.params, "threads"), number(row.params, "slots")


def _telling_atomics(rows: list[Row]) -> list[Row]:
    """Each type under full contention, then the ends of the sweeps of the two that were measured most."""
    comparable = [row for row in rows if sum(bool(cell.seconds) for cell in row.cells.values()) > 1] or rows
    loads = grouped(comparable, _load)
    # The load at which most types can be compared; of those, the most contended.
    threads, slots = max(loads, key=lambda load: (len(loads[load]), -load[1], load[0]))
    telling = sorted(loads[threads, slots], key=lambda row: len(row.params))
    kinds = sorted(_kinds(comparable), key=len, reverse=True)
    for kind in kinds[:2]:
        over_threads = [row for row in kind if _load(row)[1] == slots]
        over_slots = [row for row in kind if _load(row)[0] == threads]
        telling += [*over_threads[:1], *over_slots[-1:], *over_threads[-1:], kind[-1]]
    return telling


def _allocators(measurements: list[Measurement]) -> Table | None:
    rows = pivot(measurements, allocator_name, "allocator", "threshold")
    if not rows:
        return None
    rows = [row for mode in _modes(rows) for row in sorted(mode, key=lambda row: number(row.params, "bytes"))]
    shown = thinned(rows, _telling_allocations)
    common = without(shared([row.params for row in shown]), "bytes")
    modes = [described(without(row.params, "bytes", *common)) for row in shown]
    labels = {"with": [mode or ABSENT for mode in modes]} if any(modes) else {}
    labels["size"] = [size(number(row.params, "bytes")) for row in shown]
    table = side_by_side(f"Allocation ({described(common)}): time per allocate and free", labels, shown, "sync")
    axes = axes_of(cell.case.params for row in shown for cell in row.cells.values())
    table.notes += [term for axis, term in ALLOCATION_TERMS.items() if axis in axes] + _left_out(len(shown), len(rows))
    return table


def _modes(rows: list[Row]) -> list[list[Row]]:
    """The plainest first."""
    return sorted(grouped(rows, lambda row: identity(row.params, "bytes")).values(), key=lambda m: len(m[0].params))


def _telling_allocations(rows: list[Row]) -> list[Row]:
    """The smallest and largest size of each mode, then the middle one."""
    modes = _modes(rows)
    return [row for mode in modes for row in (mode[0], mode[-1])] + [mode[len(mode) // 2] for mode in modes]


def _plain(family: str, measurements: list[Measurement]) -> Table:
    shown = measurements[:SHOWN_WHOLE]
    rows = [[each.case.id, duration(each.seconds), each.mechanism or ABSENT] for each in shown]
    return Table(family, ["case", "time", "mechanism"], rows, [1], _left_out(len(shown), len(measurements)))


def _left_out(shown: int, total: int) -> list[str]:
    return [f"{shown} of {total} rows; `atomics show` lists every case"] if shown < total else []
