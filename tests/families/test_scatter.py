import numpy as np
import pytest

from atomics.errors import WrongResult
from atomics.families.atomic.scatter import Scatter

OPERATIONS = 500
STEPS = {
    "add": lambda old, value: old + value,
    "sub": lambda old, value: old - value,
    "increment": lambda old, value: old + 1,
    "decrement": lambda old, value: old - 1,
    "min": min,
    "max": max,
    "and": lambda old, value: old & value,
    "or": lambda old, value: old | value,
    "xor": lambda old, value: old ^ value,
    "exchange": lambda old, value: value,
}


def replay(scatter, stale_every=None):
    """One update after another; every so many see what the slot held before its last change."""
    slots = [scatter.initial] * scatter.slots
    earlier, tally = list(slots), 0
    updates = zip(scatter.index_stream()[:OPERATIONS].tolist(), scatter.value_stream().tolist(), strict=False)
    for number, (index, value) in enumerate(updates):
        old = earlier[index] if stale_every and number % stale_every == 0 else slots[index]
        earlier[index], slots[index] = slots[index], STEPS[scatter.op](old, value)
        tally += slots[index] ** 2 - old**2
    return np.array(slots, scatter.dtype), OPERATIONS, tally % 2**64


@pytest.mark.parametrize("op", STEPS)
def test_a_true_history_passes_and_a_stale_read_is_caught(op):
    scatter = Scatter("native", "int64", 1, 64, op, "used")
    scatter.check(*replay(scatter))
    with pytest.raises(WrongResult):
        scatter.check(*replay(scatter, stale_every=7))


def test_a_swap_that_did_nothing_is_caught():
    with pytest.raises(WrongResult):
        Scatter("native", "int32", 1, 4, "exchange").check(np.zeros(4, np.int32), OPERATIONS)
