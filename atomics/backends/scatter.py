"""The job that every atomic bench does, `slots[index[i]] op= value[i]`, and what must come of it."""

from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from atomics.errors import WrongResult
from atomics.model import Params

Array = NDArray[Any]

SEED = 4780
SHORTEST_PERIOD = 1 << 20
LONGEST_PERIOD = 1 << 26
# float32 counts exactly only to 2^24, so its values change sign after this many and their sums stay small.
FLOAT32_RUN = 1 << 19


@dataclass(frozen=True)
class Scatter:
    """Operation `i` takes its index and value from position `i % period` of two seeded streams."""

    strategy: str
    dtype: str
    threads: int
    slots: int
    op: str = "add"

    @classmethod
    def of(cls, params: Params) -> Self:
        known: dict[str, Any] = {field.name: params[field.name] for field in fields(cls) if field.name in params}
        return cls(**known)

    def impossible(self) -> str | None:
        if self.dtype == "complex128" and self.strategy == "native":
            return "no instruction updates a complex128"
        return None

    @property
    def period(self) -> int:
        """A power of two, long enough to reach nearly every slot."""
        return min(max(SHORTEST_PERIOD, 1 << (4 * self.slots - 1).bit_length()), LONGEST_PERIOD)

    def index_stream(self) -> Array:
        return _indices(self.slots, self.period)

    def value_stream(self) -> Array:
        return _values(self.dtype, self.period)

    def expected(self, operations: int) -> Array:
        return _expected(self.dtype, self.slots, self.period, operations)

    def check(self, slots: Array, operations: int) -> None:
        expected = self.expected(operations)
        if not np.array_equal(slots, expected):
            wrong = np.flatnonzero(slots != expected)
            first = wrong[0]
            raise WrongResult(
                f"{wrong.size} of {self.slots} slots are wrong: slot {first} holds {slots[first]}, "
                f"not {expected[first]}"
            )


@lru_cache(maxsize=4)
def _indices(slots: int, period: int) -> Array:
    return np.random.default_rng(SEED).integers(0, slots, period, dtype=np.int32)


@lru_cache(maxsize=4)
def _values(dtype: str, period: int) -> Array:
    """Small whole numbers, so that every sum is exact in whichever order it is taken."""
    values = np.random.default_rng(SEED + 1).integers(1, 4, period, dtype=np.int8).astype(dtype)
    if dtype == "float32":
        values.reshape(-1, FLOAT32_RUN)[1::2] *= -1
    if dtype == "complex128":
        values.imag = 4 - values.real
    return values


@lru_cache(maxsize=4)
def _expected(dtype: str, slots: int, period: int, operations: int) -> Array:
    indices, values = _indices(slots, period), _values(dtype, period)
    laps, rest = divmod(operations, period)
    totals = np.zeros(slots, dtype)
    if laps:
        np.add.at(totals, indices, values)
        totals *= laps
    np.add.at(totals, indices[:rest], values[:rest])
    return totals
