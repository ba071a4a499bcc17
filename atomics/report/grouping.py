"""Grouping cases by their axes, whichever axes they have."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from atomics.model import Measurement, Params, Value

REMEDIES = ("aggregated", "privatized")

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order first met."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def without(params: Params, *axes: str) -> Params:
    return {axis: value for axis, value in params.items() if axis not in axes}


def identity(params: Params, *ignored: str) -> frozenset[tuple[str, Value]]:
    return frozenset(without(params, *ignored).items())


def shared(all_params: Sequence[Params]) -> Params:
    """The axis values that all have."""
    first = all_params[0]
    return {axis: value for axis, value in first.items() if all(params.get(axis) == value for params in all_params)}


def axes_of(all_params: Iterable[Params]) -> list[str]:
    return list(dict.fromkeys(axis for params in all_params for axis in params))


def number(params: Params, axis: str) -> int:
    """The value of a counting axis, or 0 where there is none."""
    value = params.get(axis)
    return value if isinstance(value, int) else 0


def is_atomic(measurement: Measurement) -> bool:
    return _has(measurement, "atomic", "strategy", "threads", "slots")


def is_allocation(measurement: Measurement) -> bool:
    return _has(measurement, "alloc", "allocator", "bytes")


def is_host_memory(measurement: Measurement) -> bool:
    return _has(measurement, "host_memory", "op", "bytes")


def is_misnamed(measurement: Measurement) -> bool:
    """The machine code is not what the strategy's name says, as with a native float add on x86."""
    strategy = measurement.case.params.get("strategy")
    names_one = strategy not in (None, *REMEDIES)
    return measurement.status == "ok" and names_one and measurement.mechanism not in (None, strategy)


def strategy_name(params: Params) -> str:
    return "kokkos" if params["strategy"] == "library" else str(params["strategy"])


def allocator_name(params: Params) -> str:
    """The release threshold belongs to one allocator, so it makes a series and not a row."""
    return " ".join(str(params[axis]) for axis in ("allocator", "threshold") if axis in params)


def _has(measurement: Measurement, family: str, series: str, *counts: str) -> bool:
    case = measurement.case
    return case.family == family and series in case.params and all(number(case.params, axis) > 0 for axis in counts)
