"""Which strategy wins at which contention, and how near each comes to the memory limit."""

from atomics.families.atomic.strategies import REMEDIES, strategy_name
from atomics.model import Measurement
from atomics.report.blocks import Table
from atomics.report.grouping import axes_of, number, shared, without
from atomics.report.units import ABSENT, axis_value, described, duration
from atomics.report.views.side_by_side import Row, pivot
from atomics.report.views.sweeps import share_of_limit

TIE = 1.05


def remedies_table(measurements: list[Measurement]) -> Table | None:
    """One backend's loads at which a remedy was timed, at the most threads of those."""
    rows = [row for row in pivot(measurements, strategy_name, "strategy") if any(map(row.seconds, REMEDIES))]
    if not rows:
        return None
    most = max(number(row.params, "threads") for row in rows)
    rows = [row for row in rows if number(row.params, "threads") == most]
    rows.sort(key=lambda row: (described(without(row.params, "slots")), number(row.params, "slots")))
    common = without(shared([row.params for row in rows]), "dtype", "slots")
    axes = [axis for axis in axes_of(row.params for row in rows) if axis not in common]
    names = [name for name in ("native", *REMEDIES) if any(row.seconds(name) for row in rows)]
    cells = [
        [
            *(axis_value(axis, row.params.get(axis, "default")) for axis in axes),
            *(_cell(row, name) for name in names),
            _best(row),
        ]
        for row in rows
    ]
    table = Table(
        f"Ways out of contention ({described(common)}): time per operation",
        [*axes, *names, "fastest"],
        cells,
        range(axes.index("slots"), len(axes) + len(names)),
    )
    if any(share_of_limit(cell) for row in rows for cell in row.cells.values()):
        table.notes.append("%: of the limit, which is reading the inputs at the speed of this run's device copy")
    if any(cell.disturbed for row in rows for cell in row.cells.values()):
        table.notes.append("~: the threads never ran together, so contention is understated")
    return table


def _cell(row: Row, name: str) -> str:
    if not row.seconds(name):
        return "failed" if name in row.cells and row.cells[name].status == "failed" else ABSENT
    cell = row.cells[name]
    share = share_of_limit(cell)
    percent = f" {share:5.{1 if share < 0.1 else 0}%}" if share else ""
    return f"{'~' if cell.disturbed else ''}{duration(cell.seconds)}{percent}"


def _best(row: Row) -> str:
    times = {name: seconds for name in row.cells if (seconds := row.seconds(name))}
    return ", ".join(
        sorted((name for name in times if times[name] <= TIE * min(times.values())), key=times.__getitem__)
    )
