"""The output of `atomics doctor`."""

from dataclasses import asdict, astuple, fields

from atomics.model import Check
from atomics.report.output import Lines, print_blocks, print_csv, print_json

_TITLES = {"ok": "Installed", "missing": "Missing", "noisy": "Will make timings noisy"}


def print_checkup(checks: list[Check], format: str) -> None:
    if format == "json":
        print_json({"checks": [asdict(check) for check in checks]})
    elif format == "csv":
        print_csv([field.name for field in fields(Check)], map(astuple, checks))
    else:
        groups = {title: [_line(c) for c in checks if c.state == state] for state, title in _TITLES.items()}
        print_blocks([Lines(title, lines) for title, lines in groups.items() if lines], format)


def _line(check: Check) -> str:
    return f"{check.subject}: {check.detail}" + (f" -> {check.remedy}" if check.remedy else "")
