"""The allocators side by side, and their chart."""

from atomics.model import Measurement, Params
from atomics.report.blocks import Table
from atomics.report.grouping import axes_of, grouped, identity, is_of, number, shared, without
from atomics.report.units import ABSENT, described, size
from atomics.report.views.side_by_side import Row, left_out, pivot, side_by_side, thinned
from atomics.report.views.summary import Summary
from atomics.report.views.sweeps import Sweep

SHARED_WITH_HOST = ("managed", "managed_pool", "pinned_pool")
ALLOCATION_TERMS = {
    "threshold": "max: the pool's release threshold is the maximum, not 0",
    "synchronize": "synchronize: wait for the stream after each free",
    "touch": "touch: write all of the block, and wait for that",
    "busy": "busy: the host's stall behind a running kernel",
}


def is_allocation(measurement: Measurement) -> bool:
    return is_of(measurement, "alloc", "allocator", "bytes")


def allocator_name(params: Params) -> str:
    """The release threshold belongs to one allocator, so it makes a series and not a row."""
    return " ".join(str(params[axis]) for axis in ("allocator", "threshold") if axis in params)


def _tables(measurements: list[Measurement]) -> list[Table | None]:
    """The default run times memory that the host can reach at one size, so it would leave columns nearly empty."""
    kinds = grouped(measurements, lambda each: each.case.params["allocator"] in SHARED_WITH_HOST)
    on_device, on_host = kinds.get(False, []), kinds.get(True, [])
    jobs = {identity(each.case.params, "allocator") for each in on_host}
    plain = [each for each in on_device if each.case.params["allocator"] == "sync"]
    beside = [each for each in plain if identity(each.case.params, "allocator") in jobs]
    return [_allocators("Allocation", on_device), _allocators("Managed and pinned allocation", beside + on_host)]


def _allocators(title: str, measurements: list[Measurement]) -> Table | None:
    rows = pivot(measurements, allocator_name, "allocator", "threshold")
    if not rows:
        return None
    rows = [row for mode in _modes(rows) for row in sorted(mode, key=lambda row: number(row.params, "bytes"))]
    shown = thinned(rows, _telling_allocations)
    common = without(shared([row.params for row in shown]), "bytes")
    modes = [described(without(row.params, "bytes", *common)) for row in shown]
    labels = {"with": [mode or ABSENT for mode in modes]} if any(modes) else {}
    labels["size"] = [size(number(row.params, "bytes")) for row in shown]
    table = side_by_side(f"{title} ({described(common)}): time per allocate and free", labels, shown, "sync")
    axes = axes_of(cell.case.params for row in shown for cell in row.cells.values())
    table.notes += [term for axis, term in ALLOCATION_TERMS.items() if axis in axes] + left_out(len(shown), len(rows))
    return table


def _modes(rows: list[Row]) -> list[list[Row]]:
    """The plainest first."""
    return sorted(grouped(rows, lambda row: identity(row.params, "bytes")).values(), key=lambda m: len(m[0].params))


def _telling_allocations(rows: list[Row]) -> list[Row]:
    """The smallest and largest size of each mode, then the middle one."""
    modes = _modes(rows)
    return [row for mode in modes for row in (mode[0], mode[-1])] + [mode[len(mode) // 2] for mode in modes]


SUMMARY = Summary(is_allocation, _tables, position=2)
TITLE = "Allocation cost against size"
SWEEP = Sweep("allocation", TITLE, is_allocation, "bytes", "size", allocator_name, ("allocator", "threshold"), False)
