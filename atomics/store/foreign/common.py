"""What the readers share. They raise ValueError for a damaged file."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from atomics.model import Case, Measurement, Sample
from atomics.store.records import median_counters

Json = dict[str, Any]
Shape = TypeVar("Shape")

SHORTEST, LONGEST = 1e-18, 1e9  # seconds. Nothing real lies beyond, and ratios of such times overflow.
REPEATED_NAME = "several benchmarks have this name, so they are told apart by their order"


class NewerFormat(Exception):
    """Its argument is the file's version."""


def shaped(value: object, shape: type[Shape]) -> Shape:
    """Decoded JSON as an instance of a schema."""
    try:
        return msgspec.convert(value, shape, strict=False)  # tools that rewrite JSON turn 1 into 1.0 or "1"
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def is_time(seconds: float) -> bool:
    return SHORTEST <= seconds <= LONGEST


def timed(case: Case, rounds: list[float], counters: dict[str, float]) -> Measurement:
    """A measurement of one process, or an invalid one if a time is not real."""
    if not rounds or not all(map(is_time, rounds)):
        return Measurement(case, "invalid", "a time is missing, not positive or not finite")
    return Measurement(case, samples=[Sample(0, rounds)], counters=counters)


def pooled(parts: list[Measurement]) -> Measurement:
    """Repetitions of one case in one process. A failure in any of them counts."""
    if broken := [part for part in parts if part.status in ("failed", "invalid")]:
        return broken[0]
    measured = [part for part in parts if part.status == "ok"]
    if not measured:
        return parts[0]
    rounds = [seconds for part in measured for seconds in part.samples[0].rounds]
    skips = ["some repetitions were skipped"] if len(measured) < len(parts) else []
    return replace(
        measured[0],
        samples=[Sample(0, rounds)],
        counters=median_counters(measured),
        warnings=[*measured[0].warnings, *skips],
    )


def one_for_each_id(measurements: Iterable[Measurement]) -> list[Measurement]:
    """Namesakes are numbered. The count is in the id too, so that adding one matches none with its neighbour."""
    listed = list(measurements)
    counts, seen = Counter(each.case.id for each in listed), Counter[str]()

    def numbered(each: Measurement) -> Measurement:
        seen[name := each.case.id] += 1
        return warned(
            replace(each, case=replace(each.case, id=f"{name} ({seen[name]} of {counts[name]})")), REPEATED_NAME
        )

    return [each if counts[each.case.id] == 1 else numbered(each) for each in listed]


def warned(measurement: Measurement, warning: str) -> Measurement:
    return replace(measurement, warnings=[*measurement.warnings, warning])
