"""Tables of the families that have one axis of alternatives and no ratio between them."""

from dataclasses import dataclass

from atomics.model import Measurement
from atomics.report.grouping import axes_of, number, shared, without
from atomics.report.output import Table
from atomics.report.side_by_side import SHOWN_WHOLE, pivot, side_by_side
from atomics.report.units import axis_value, described


@dataclass(frozen=True)
class Layout:
    title: str
    unit: str
    columns: str  # the axis whose values stand side by side
    terms: dict[str, str]  # what a column means, said where it is shown
    heading: str = "{}"  # of a column


LAYOUTS = {
    "fence": Layout("Fences", "store, fence and load", "order", {"relaxed": "no fence, so the loop's own cost"}),
    "launch": Layout("Kernel launch", "launch, on the host and with CuPy's call", "wait", {}, "wait {}"),
    "host_memory": Layout(
        "Host memory",
        "block",
        "op",
        {
            "first_touch": "only the first write to each fresh page",
            "malloc": "malloc, write one byte, free",
            "malloc_touch": "malloc, write to each page, free",
            "pinned": "cudaHostAlloc and cudaFreeHost",
        },
    ),
    "handle": Layout("Handle copies", "use", "handle", {"counted": "all threads share one reference count"}),
}


def is_primitive(measurement: Measurement) -> bool:
    layout = LAYOUTS.get(measurement.case.family)
    return layout is not None and layout.columns in measurement.case.params


def primitive_table(measurements: list[Measurement]) -> Table | None:
    """For cases of one family on one backend."""
    layout = LAYOUTS[measurements[0].case.family]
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
    table.notes += [f"{column}: {term}" for column, term in layout.terms.items() if column in table.headers]
    if ends[1] > 1:
        table.notes.append("times are the elapsed time over the operations of all threads")
    if len(shown) < len(rows):
        table.notes.append(f"{len(shown)} of {len(rows)} rows; `atomics show` lists every case")
    return table
