"""What went wrong or was left out, one line a cause."""

from collections.abc import Iterable

from atomics.model import Measurement
from atomics.report.blocks import Lines
from atomics.report.grouping import grouped, shared
from atomics.report.units import counted, described

NAMED_FAILURES = 5  # more with one cause share a line


def remarks(measurements: list[Measurement]) -> list[Lines]:
    warnings = ((warning, each) for each in measurements for warning in each.warnings)
    # Only our own runs have controls. Another tool never claimed to check anything.
    unchecked = [each for each in measurements if each.seconds and not each.verified and each.controls]
    skips = ((_reason(each), each) for each in measurements if each.status == "skipped")
    blocks = [
        Lines("Failed", _failures(measurements), "bold red"),
        Lines("Warnings", [_line(*pair) for pair in _by_cause(warnings).items()], "bold yellow"),
        Lines("Unverified", [_line("unverified: nothing checked the result", unchecked)] if unchecked else []),
        Lines("Skipped", [_line(*pair) for pair in _by_cause(skips).items()]),
    ]
    return [block for block in blocks if block.lines]


def _failures(measurements: list[Measurement]) -> list[str]:
    failures = ((_reason(each), each) for each in measurements if each.status in ("failed", "invalid"))
    lines = []
    for reason, group in _by_cause(failures).items():
        lines += [_line(reason, group)] if len(group) > NAMED_FAILURES else [_line(reason, [each]) for each in group]
    return lines


def _reason(measurement: Measurement) -> str:
    return measurement.reason or f"{measurement.status}, with no reason given"


def _by_cause(pairs: Iterable[tuple[str, Measurement]]) -> dict[str, list[Measurement]]:
    return {cause: [each for _, each in group] for cause, group in grouped(pairs, lambda pair: pair[0]).items()}


def _line(cause: str, measurements: list[Measurement]) -> str:
    if len(measurements) == 1:
        return f"{measurements[0].case.id}: {cause}"
    common = described(shared([each.case.params for each in measurements]))
    return f"{counted(len(measurements), 'case')}{f' ({common})' if common else ''}: {cause}"
