"""The job of the missed-overload study: one 64-bit add counts a tuple and reserves its output slots."""

from functools import lru_cache

import numpy as np

from atomics.errors import WrongResult
from atomics.families.atomic.scatter import Array

MULTIPLIER = 69069
MOST_TUPLES = 1 << 20


@lru_cache(maxsize=2)
def lengths(tuples: int, between: int) -> Array:
    """The slots that each tuple needs, 1 to 4. They come out of the work between atomics, so it cannot be skipped."""
    seeds = np.arange(tuples, dtype=np.uint32) * np.uint32(2) + np.uint32(1)
    return (seeds * np.uint32(pow(MULTIPLIER, between + 2, 1 << 32)) >> 30).astype(np.int64) + 1


def check(counter: int, seen: Array, between: int) -> None:
    """`seen` holds the old value that each tuple got: its number in the high half, its first slot in the low."""
    needed = lengths(seen.size, between)
    if (found := divmod(counter, 1 << 32)) != (seen.size, needed.sum()):
        raise WrongResult(
            f"the counter holds {found[0]} tuples and {found[1]} slots, not {seen.size} and {needed.sum()}"
        )
    numbers, starts = seen >> 32, seen & 0xFFFFFFFF
    in_order = np.zeros(seen.size, np.int64)
    in_order[numbers % seen.size] = needed
    if not in_order.all() or not np.array_equal(starts, (in_order.cumsum() - in_order)[numbers % seen.size]):
        raise WrongResult("the reserved ranges overlap or leave gaps")
