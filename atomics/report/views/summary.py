"""The few rows that a person came for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from atomics.model import Measurement
from atomics.model.discovery import discover
from atomics.report.blocks import Table
from atomics.report.grouping import grouped
from atomics.report.units import ABSENT, duration
from atomics.report.views.primitives import is_primitive, primitive_tables
from atomics.report.views.side_by_side import SHOWN_WHOLE, left_out


@dataclass(frozen=True)
class Summary:
    """A family's own tables."""

    covers: Callable[[Measurement], bool]
    tables: Callable[[list[Measurement]], Iterable[Table | None]]  # of the cases that it covers
    position: int = 3


SUMMARIES = [Summary(is_primitive, primitive_tables)]  # families register theirs


def summary_tables(measurements: list[Measurement]) -> list[Table]:
    discover()
    summaries = sorted(SUMMARIES, key=lambda summary: summary.position)
    tables = [table for each in summaries for table in each.tables(list(filter(each.covers, measurements))) if table]
    others = [each for each in measurements if each.status == "ok" and not any(s.covers(each) for s in summaries)]
    return tables + [_plain(family, group) for family, group in grouped(others, lambda each: each.case.family).items()]


def _plain(family: str, measurements: list[Measurement]) -> Table:
    shown = measurements[:SHOWN_WHOLE]
    rows = [[each.case.id, duration(each.seconds), each.mechanism or ABSENT] for each in shown]
    return Table(family, ["case", "time", "mechanism"], rows, [1], left_out(len(shown), len(measurements)))
