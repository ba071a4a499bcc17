"""Alternatives in columns, each with its time and its ratio to a reference column."""

from collections.abc import Callable
from dataclasses import dataclass

from atomics.model import Measurement, Params
from atomics.report.blocks import Table
from atomics.report.grouping import grouped, identity, without
from atomics.report.units import ABSENT, duration, factor

SHOWN_WHOLE = 16  # a table of up to this many rows is not thinned
MOST_ROWS = 12  # of a thinned table
NOT_AVAILABLE = "n/a"

Test = Callable[[Measurement], bool]


@dataclass(eq=False)
class Row:
    """The cases that differ only in their column."""

    params: Params
    cells: dict[str, Measurement]

    def seconds(self, column: str) -> float | None:
        return self.cells[column].seconds if column in self.cells else None


def pivot(measurements: list[Measurement], column: Callable[[Params], str], *column_axes: str) -> list[Row]:
    """One row for each combination of the other axes in which anything was timed."""
    groups = grouped(measurements, lambda measurement: identity(measurement.case.params, *column_axes))
    return [
        Row(without(group[0].case.params, *column_axes), {column(cell.case.params): cell for cell in group})
        for group in groups.values()
        if any(cell.seconds for cell in group)
    ]


def thinned(rows: list[Row], most_telling_first: Callable[[list[Row]], list[Row]]) -> list[Row]:
    """The most telling rows of a long table, in their own order."""
    if len(rows) <= SHOWN_WHOLE:
        return rows
    chosen = list(dict.fromkeys(most_telling_first(rows)))[:MOST_ROWS]
    return [row for row in rows if row in chosen]


def side_by_side(
    title: str, labels: dict[str, list[str]], rows: list[Row], reference: str, misnamed: Test = lambda cell: False
) -> Table:
    """`labels` are the leading columns, which say what each row is. A `misnamed` cell shows its mechanism."""
    columns = list(labels.items())
    names = dict.fromkeys(name for row in rows for name in row.cells)
    for name in sorted(names, key=lambda name: (name != reference, name)):
        columns.append((name, [_time(row.cells.get(name), misnamed) for row in rows]))
        ratios = [_ratio(row, name, reference) for row in rows]
        if name != reference and any(ratios):
            columns.append((f"vs {reference}", [factor(ratio) for ratio in ratios]))
    table = Table(
        title,
        headers=[header for header, _ in columns],
        rows=[list(cells) for cells in zip(*(cells for _, cells in columns), strict=True)],
        numeric=[i for i, (_, cells) in enumerate(columns) if i >= len(labels) or all(c[:1].isdigit() for c in cells)],
    )
    table.notes = _legend(rows, reference, misnamed)
    return table


def _ratio(row: Row, name: str, reference: str) -> float | None:
    seconds, base = row.seconds(name), row.seconds(reference)
    return seconds / base if seconds and base else None


def _time(cell: Measurement | None, misnamed: Test) -> str:
    if cell is None:
        return ABSENT
    if cell.status != "ok":
        return NOT_AVAILABLE if cell.status == "skipped" else cell.status
    mechanism = f"({cell.mechanism}) " if misnamed(cell) else ""
    return f"{mechanism}{'~' if cell.disturbed else ''}{duration(cell.seconds)}"


def _legend(rows: list[Row], reference: str, misnamed: Test) -> list[str]:
    cells = [cell for row in rows for cell in row.cells.values()]
    notes = []
    if marks := sorted({f"({cell.mechanism})" for cell in cells if misnamed(cell)}):
        notes.append(f"{', '.join(marks)}: the mechanism in the machine code, where it is not the column's")
    if any(cell.disturbed for cell in cells):
        notes.append("~: the threads never ran together, so contention is understated")
    skipped = [row.cells[reference] for row in rows if reference in row.cells]
    reasons = dict.fromkeys(cell.reason for cell in skipped if cell.status == "skipped")
    return notes + [f"{reference} {NOT_AVAILABLE}, so no ratio: {reason}" for reason in reasons]


def left_out(shown: int, total: int) -> list[str]:
    """The note under a thinned table."""
    return [f"{shown} of {total} rows; `atomics show` lists every case"] if shown < total else []
