"""Tables of the families that have one axis of alternatives and no ratio between them."""

from dataclasses import dataclass

from atomics.model import Measurement
from atomics.report.blocks import Table
from atomics.report.grouping import axes_of, grouped, number, shared, without
from atomics.report.units import axis_value, described
from atomics.report.views.side_by_side import SHOWN_WHOLE, left_out, pivot, side_by_side


@dataclass(frozen=True)
class Layout:
    """How a family's cases form a table with one axis across it."""

    title: str
    unit: str
    columns: str  # the axis whose values stand side by side
    terms: dict[str, str]  # what a column means, said where it is shown
    heading: str = "{}"  # of a column


LAYOUTS: dict[str, Layout] = {}  # by family; each registers its own


def is_primitive(measurement: Measurement) -> bool:
    """Whether its family has a `Layout` that fits it."""
    layout = LAYOUTS.get(measurement.case.family)
    return layout is not None and layout.columns in measurement.case.params


def primitive_tables(measurements: list[Measurement]) -> list[Table | None]:
    groups = grouped(measurements, lambda each: (each.case.family, each.case.params.get("backend")))
    return [primitive_table(group) for group in groups.values()]


def primitive_table(measurements: list[Measurement]) -> Table | None:
    """For cases of one family on one backend."""
    layout = LAYOUTS[measurements[0].case.family]
    ran = {each.case.params[layout.columns] for each in measurements if each.status != "skipped"}
    measurements = [each for each in measurements if each.case.params[layout.columns] in ran]
    rows = pivot(measurements, lambda params: layout.heading.format(params[layout.columns]), layout.columns)
    if not rows:
        return None
    rows.sort(key=lambda row: (number(row.params, "threads"), number(row.params, "bytes")))
    ends = number(rows[0].params, "threads"), number(rows[-1].params, "threads")
    shown = [row for row in rows if len(rows) <= SHOWN_WHOLE or number(row.params, "threads") in ends]
    common = without(shared([row.params for row in shown]), "bytes")
    axes = [axis for axis in axes_of(row.params for row in shown) if axis not in common]
    labels = {axis.replace("bytes", "size"): [axis_value(axis, row.params.get(axis)) for row in shown] for axis in axes}
    table = side_by_side(f"{layout.title} ({described(common)}): time per {layout.unit}", labels, shown, reference="")
    named = {*table.headers, *(label for column in labels.values() for label in column)}
    table.notes += [f"{name}: {term}" for name, term in layout.terms.items() if name in named]
    if ends[1] > 1:
        table.notes.append("times are the elapsed time over the operations of all threads")
    table.notes += left_out(len(shown), len(rows))
    return table
