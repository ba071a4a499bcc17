"""Families of cases, their axes, and the sweeps that a bench file asks for."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import product
from typing import Any, TypeVar

from atomics.errors import UserError
from atomics.model import Case, Params, Value
from atomics.model.protocol import PROFILES

Values = Value | Sequence[Value]
Backend = Any  # of `atomics.backends`, which lies above the model
Test = TypeVar("Test")
Overrides = Mapping[str, list[str]]


class Choice:
    """One of some words. An `optional` axis is left out of ids and params while it has its first value.

    An axis that a sweep does not mention is left out too.
    """

    def __init__(self, *words: str, optional: bool = False) -> None:
        self.words = words
        self.default = words[0] if optional else None

    def parse(self, text: str) -> Value:
        return text if text in self.words else None

    def describe(self) -> str:
        return ", ".join(self.words)

    def label(self, name: str, value: Value) -> str:
        if value == "yes":
            return name
        return str(value) if self.default is None else f"{name}_{value}"


@dataclass(frozen=True)
class Count:
    """A whole number, or one of some words that stand for numbers."""

    most: int
    least: int = 1
    words: tuple[str, ...] = ()
    default: int | None = None

    def parse(self, text: str) -> Value:
        if text.isascii() and text.isdigit() and len(text) < 20:
            return int(text) if self.least <= int(text) <= self.most else None
        return text if text in self.words else None

    def describe(self) -> str:
        return ", ".join([f"whole numbers from {self.least} to {self.most}", *self.words])

    def label(self, name: str, value: Value) -> str:
        return f"{name}{value}"


Axis = Choice | Count
SWITCH = Choice("no", "yes", optional=True)
# "all" fills the hardware; "each" is 1, 2, 4 and so on up to that.
THREADS = Count(1 << 24, words=("all", "each"))
SPACE = Choice("serial", "openmp", "cuda", "threads", "hip", "sycl")  # Kokkos' execution spaces
# Thread counts and sizes are chosen for the hardware, so `--axis` picks among these values and does not replace them.
PICKED = ("backend", "space")


class Family:
    """Cases that share a workload. Raise `version` when the workload changes what it measures."""

    def __init__(self, name: str, version: int = 1, **axes: Axis) -> None:
        self.name, self.version, self.axes = name, version, axes
        self.versions: dict[tuple[str, Value], int] = {}  # by an axis's value, where only those cases changed

    def sweep(self, profile: str, **values: Values) -> Callable[[Test], Test]:
        """Adds every combination of the values to a test's `case` parameter, in this profile and larger ones."""
        listed = {name: (value,) if isinstance(value, Value) else tuple(value) for name, value in values.items()}
        mark: Callable[[Test], Test] = import_module("pytest").mark.sweep.with_args(Sweep(self, profile, listed))
        return mark

    def case(self, values: Params) -> Case:
        params = {
            name: values[name] for name, axis in self.axes.items() if values.get(name) not in (None, axis.default)
        }
        labels = "-".join(self.axes[name].label(name, value) for name, value in params.items())
        version = max([self.version, *(self.versions.get(each, 1) for each in params.items())])
        return Case(f"{self.name}[{labels}]", self.name, params, version)


@dataclass(frozen=True)
class Sweep:
    """Values to combine, from some profile upward."""

    family: Family
    profile: str
    values: dict[str, tuple[Value, ...]]

    def is_in(self, profile: str) -> bool:
        order = list(PROFILES)
        return order.index(self.profile) <= order.index(profile)

    def cases(self, overrides: Overrides, backends: Mapping[str, Backend]) -> Iterator[Case]:
        values = dict(self.values)
        for name, texts in overrides.items():
            if name not in self.family.axes:
                return
            asked = tuple(value for text in texts if (value := self.family.axes[name].parse(text)) is not None)
            values[name] = tuple(value for value in values.get(name, ()) if value in asked) if name in PICKED else asked
        for combination in product(*values.values()):
            params = dict(zip(values, combination, strict=True))
            if (backend := backends.get(str(params["backend"]))) and (point := backend.point(params)):
                for threads in _thread_counts(point, backend):
                    yield self.family.case(point | {"threads": threads})


def _thread_counts(params: Params, backend: Backend) -> list[Value]:
    threads = params.get("threads")
    if threads not in THREADS.words or backend.unavailable():
        return [threads]
    most = backend.all_threads(params)
    return [most] if threads == "all" else [*(1 << power for power in range((most - 1).bit_length())), most]


def parse_overrides(texts: list[str]) -> dict[str, list[str]]:
    overrides: dict[str, list[str]] = {}
    for text in texts:
        name, equals, values = text.partition("=")
        if not (name.strip() and equals and values.strip()):
            raise UserError(f"--axis {text}: expected NAME=V1,V2")
        if re.search(r"\d,0\d\d(,|$)", values):
            raise UserError(f"--axis {text}: commas separate values; write a number without them, such as 1024")
        overrides.setdefault(name.strip(), []).extend(value.strip() for value in values.split(","))
    return overrides


def check_overrides(overrides: Overrides, axes: list[tuple[str, Axis]]) -> None:
    """Refuse a name or a value that no collected bench knows."""
    for name, texts in overrides.items():
        named = [axis for known, axis in axes if known == name]
        if not named:
            raise UserError(f"--axis {name}: no such axis; there are {', '.join(dict(axes)) or 'none'}")
        for text in texts:
            if all(axis.parse(text) is None for axis in named):
                choices = "; ".join(dict.fromkeys(axis.describe() for axis in named))
                raise UserError(f"--axis {name}={text}: no such value; there are {choices}")
