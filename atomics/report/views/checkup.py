"""The output of `atomics doctor`."""

from dataclasses import asdict

from atomics.model import Check
from atomics.report.blocks import Content, Lines, records
from atomics.report.formats import show

_TITLES = {"ok": "Installed", "missing": "Missing", "noisy": "Will make timings noisy"}


def print_checkup(checks: list[Check], format: str) -> None:
    groups = {title: [_line(c) for c in checks if c.state == state] for state, title in _TITLES.items()}
    blocks = [Lines(title, lines) for title, lines in groups.items() if lines]
    show(Content(lambda: blocks, lambda: {"checks": [*map(asdict, checks)]}, lambda: records(Check, checks)), format)


def _line(check: Check) -> str:
    return f"{check.subject}: {check.detail}" + (f" -> {check.remedy}" if check.remedy else "")
