"""Rows as CSV that a spreadsheet takes as text, never as formulas."""

import csv
import sys
from collections.abc import Iterable, Sequence

from atomics.model import Value
from atomics.report.blocks import printable

FORMULA_STARTS = ("=", "+", "-", "@")


def print_csv(headers: Sequence[str], rows: Iterable[Sequence[Value]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([_csv_cell(cell) for cell in row] for row in (headers, *rows))


def _csv_cell(cell: Value) -> Value:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
