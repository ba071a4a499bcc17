"""The strategies side by side, and their charts."""

from collections.abc import Callable, Iterator

from atomics.families.atomic.remedies import remedies_table
from atomics.families.atomic.strategies import REMEDIES, is_atomic, is_misnamed, strategy_name
from atomics.families.atomic.twins import cliffs, own_twins
from atomics.model import Measurement
from atomics.report.blocks import Table
from atomics.report.grouping import axes_of, grouped, identity, number, shared, without
from atomics.report.units import axis_value, described
from atomics.report.views.side_by_side import Row, left_out, pivot, side_by_side, thinned
from atomics.report.views.summary import Summary
from atomics.report.views.sweeps import Sweep


def _tables(measurements: list[Measurement]) -> Iterator[Table | None]:
    backends = grouped(measurements, lambda each: each.case.params.get("backend"))
    spaces = grouped(backends.pop("kokkos", []), lambda each: each.case.params.get("space"))
    yield from (table for group in backends.values() for table in (_strategies(group), remedies_table(group)))
    yield from (_kokkos(group, measurements) for group in spaces.values())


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
    table = side_by_side(f"Atomics ({described(common)}): time per operation", labels, shown, "native", is_misnamed)
    table.notes += left_out(len(shown), len(rows))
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
    dtypes = {load: len({row.params.get("dtype") for row in own}) for load, own in loads.items()}
    threads, slots = max(loads, key=lambda load: (dtypes[load], -load[1], load[0]))
    telling = sorted(loads[threads, slots], key=lambda row: len(row.params))
    kinds = sorted(_kinds(comparable), key=len, reverse=True)
    for kind in kinds[:2]:
        over_threads = [row for row in kind if _load(row)[1] == slots]
        over_slots = [row for row in kind if _load(row)[0] == threads]
        telling += [*over_threads[:1], *over_slots[-1:], *over_threads[-1:], kind[-1]]
    return telling


def _misnamed(panel: list[Measurement]) -> list[str]:
    """Said in the title, because two strategies with one mechanism draw one line over the other."""
    return sorted({f"{strategy_name(each.case.params)} is {each.mechanism}" for each in panel if is_misnamed(each)})


def _sweep(axis: str, label: str) -> Sweep:
    names = f"throughput-{axis}", f"Atomic throughput against {axis}"
    return Sweep(*names, is_atomic, axis, label, strategy_name, ("strategy",), True, twins=own_twins, remarks=_misnamed)


SUMMARY = Summary(is_atomic, _tables, position=1)
SWEEPS = _sweep("threads", "threads"), _sweep("slots", "slots (1 is full contention)")
