import numpy as np
import pytest

from atomics.errors import WrongResult
from atomics.families.atomic import narrow
from atomics.model.dtypes import TIMED_DTYPES


def counted(dtype, updates, lost=0):
    """Two slots after so many additions of 1 to the second, and the tally that the threads would keep."""
    top, parts = 256 if dtype.numpy.startswith("b") else 2048, dtype.size // 2
    held, tally = min(updates, top), 0
    for part, sign in enumerate((1, -1)[:parts]):
        tally += held**2 + ((parts + part + 1) * 2654435761) ** 2 * sign * (updates - held)
    return narrow.as_bits(np.array([0, held - lost]), dtype), tally % 2**64


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float16x2", "bfloat16x2"])
@pytest.mark.parametrize("updates", [200, 5000])
def test_one_lost_or_missing_update_is_caught_within_the_range_and_beyond(name, updates):
    dtype, sums = TIMED_DTYPES[name], np.array([0, updates])
    slots, tally = counted(dtype, updates)
    narrow.check(slots, sums, tally, dtype)
    for slots, tally in (counted(dtype, updates, lost=1), counted(dtype, updates - 1)):
        with pytest.raises(WrongResult):
            narrow.check(slots, sums, tally, dtype)


def test_the_bits_are_those_of_the_formats():
    assert narrow.as_bits(np.array([1]), TIMED_DTYPES["float16x2"]).tolist() == [0xBC003C00]
    assert narrow.as_bits(np.array([1, -1]), TIMED_DTYPES["bfloat16"]).tolist() == [0x3F80, 0xBF80]
