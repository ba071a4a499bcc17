"""Numbers, times and facts out of loosely typed JSON."""

from collections.abc import Mapping
from datetime import datetime, tzinfo
from math import isfinite, nan

from atomics.model import Value


def as_float(value: object) -> float:
    """NaN for what is no number. nvbench writes numbers as strings."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return nan
    try:
        return float(value)
    except (ValueError, OverflowError):
        return nan


def numbers(fields: Mapping[str, object]) -> dict[str, float]:
    """The fields that can be counters."""
    found = {name: as_float(value) for name, value in fields.items() if not isinstance(value, str)}
    return {name: value for name, value in found.items() if isfinite(value)}


def facts(fields: Mapping[str, object]) -> dict[str, str]:
    """The fields that say something, as text."""
    whole = {name: int(value) for name, value in fields.items() if isinstance(value, float) and value.is_integer()}
    found = {
        name: str(whole.get(name, value)).strip()
        for name, value in fields.items()
        if isinstance(value, str | int | float)
    }
    return {name: text for name, text in found.items() if text not in ("", "unknown")}


def axis_value(text: str) -> Value:
    """A number where the text spells one."""
    value = as_float(text)
    if not isfinite(value) or "_" in text:  # Python would read 16_32 as 1632
        return text
    return int(text) if text.removeprefix("-").isdecimal() else value


def iso_time(text: object, zone: tzinfo | None = None) -> str | None:
    """`zone` is that of a time which names none. Day-or-month-first dates are ambiguous, and so unknown."""
    try:
        moment = datetime.fromisoformat(str(text).replace("/", "-"))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or zone).isoformat()
