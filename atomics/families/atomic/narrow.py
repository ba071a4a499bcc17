"""Sums of 16-bit floats, verified exactly though float16 counts only to 2,048 and bfloat16 to 256.

Every value is 1 or -1, so that every update changes its slot, as it must for a retrying loop to be timed truly. Beyond
its range a slot rounds an update off. The thread sees that from the old value, and books the loss in its tally.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from atomics.errors import WrongResult
from atomics.model.dtypes import DType

WEIGHT = np.uint64(2654435761)  # as in narrow.cuh


def _parts(dtype: DType) -> int:
    return dtype.size // 2


def as_bits(numbers: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """A pair holds the number and its negative."""
    items = np.stack([numbers, -numbers][: _parts(dtype)], axis=1).astype(np.float32)
    is_brain = str(dtype.narrow).startswith("b")
    bits = (items.view(np.uint32) >> 16).astype(np.uint16) if is_brain else items.astype(np.float16)
    return bits.view(f"u{dtype.size}").reshape(-1)


def check(slots: NDArray[Any], sums: NDArray[Any], tally: int, dtype: DType) -> None:
    """What a slot lacks of its true sum must be what the threads saw rounded off there."""
    bits = slots.view(np.uint16)
    is_brain = str(dtype.narrow).startswith("b")
    found = (bits.astype(np.uint32) << 16).view(np.float32) if is_brain else bits.view(np.float16)
    if not (np.isfinite(found).all() and np.array_equal(found, np.rint(found))):
        raise WrongResult("a slot holds no whole number")
    whole = found.astype(np.int64)
    lacking = np.stack([sums, -sums][: _parts(dtype)], axis=1).reshape(-1) - whole
    weights = np.square(np.arange(1, whole.size + 1, dtype=np.uint64) * WEIGHT)
    if (int(np.square(whole).sum()) + int((weights * lacking.view(np.uint64)).sum()) - tally) % 2**64:
        raise WrongResult("the slots and what was rounded off do not add up to the true sums")
