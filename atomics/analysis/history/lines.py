"""Lines of runs that go on side by side, such as two interpreters or two branches, as histories of their own."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path

from atomics.analysis.history.series import Point
from atomics.store.folder import file_stem, recorded_facts

LEAST_RETURNS = 2  # to an earlier value. One is an upgrade that was rolled back.


def split_into_lines(points: list[Point]) -> dict[str, list[Point]]:
    """By name. A fact that changes for good is a cause for a step to name; one whose values take turns makes lines."""
    facts = [_facts(point) for point in points]
    for key in dict.fromkeys(key for own in facts for key in own):
        values = [own.get(key) for own in facts]
        if _take_turns([value for value in values if value]):
            names = _chained([value or "absent" for value in values])
            lines: dict[str, list[Point]] = {}
            for name, point in zip(names, points, strict=True):
                lines.setdefault(f"{key} {name}", []).append(point)
            return {
                ", ".join(filter(None, (name, inner))): own
                for name, line in lines.items()
                for inner, own in split_into_lines(line).items()
            }
    return {"": points}


def _facts(point: Point) -> dict[str, str | None]:
    run = point.run
    places = {"branch": run.commit.branch if run.commit else None, "folder": run.name.rpartition("/")[0]}
    name = file_stem(run) if run.kind == "foreign" and Path(run.name).suffix else None
    return {**recorded_facts(run, point.measurement), **places, "file": name}


def _take_turns(values: Sequence[str]) -> bool:
    return len(list(groupby(values))) - len(set(values)) >= LEAST_RETURNS


def _chained(values: Sequence[str]) -> list[str]:
    """Each value's line, named by its first value. One that begins after another has ended is that line's upgrade."""
    last = {value: index for index, value in enumerate(values)}
    names: dict[str, str] = {}
    ends: dict[str, str] = {}  # each line's latest value
    for index, value in enumerate(values):
        if value not in names:
            free = [name for name, end in ends.items() if last[end] < index]
            names[value] = max(free, key=lambda name: SequenceMatcher(None, ends[name], value).ratio(), default=value)
            ends[names[value]] = value
    return [names[value] for value in values]
