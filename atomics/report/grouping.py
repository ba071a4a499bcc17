"""Grouping cases by their axes, whichever axes they have."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from atomics.model import Measurement, Params, Value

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
    """A key that is equal for cases which differ only on the ignored axes."""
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


def is_of(measurement: Measurement, family: str, series: str, *counts: str) -> bool:
    """Whether it is of that family and has those axes, as one from another tool's file may not."""
    case = measurement.case
    return case.family == family and series in case.params and all(number(case.params, axis) > 0 for axis in counts)
