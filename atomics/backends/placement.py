"""Where the slots lie. It moves between timings, because the time depends on it."""

import random
from abc import ABC, abstractmethod
from typing import Any

LINE = 128  # two 64-byte lines, which processors fetch as a pair
MOST_ALIGNMENT = 2 << 20
_LEAST_ALIGNMENT = 4 << 10


def power_of_two_from(least: float) -> int:
    """The least power of two that is not below `least`."""
    return 1 << max(0, int(-(-least // 1)) - 1).bit_length()


class Placement(ABC):
    """A sequence of places for the slots within a larger arena."""

    spare_bytes: int  # by which an arena must exceed the slots

    @abstractmethod
    def next_offset(self, size: int, arena_address: int) -> int:
        """In bytes, for slots of `size` bytes in all."""

    def within(self, arena: Any, address: int, count: int) -> Any:
        start = self.next_offset(count * arena.itemsize, address) // arena.itemsize
        return arena[start : start + count]


class HostPlacement(Placement):
    """A line's address decides which cache slice serves it, so no one address may stand for all."""

    _COUNT, _STEP = 61, 33 * LINE
    spare_bytes = _COUNT * _STEP

    def __init__(self) -> None:
        self._turn = random.randrange(self._COUNT)

    def next_offset(self, size: int, arena_address: int) -> int:
        self._turn = (self._turn + 1) % self._COUNT
        return self._turn * self._STEP


class DevicePlacement(Placement):
    """A random spot, aligned to the slots' own size.

    L2 serves memory in hashed 4 KiB pieces. Slots that straddle pieces at random run at one of several speeds up to
    2x apart; aligned ones nearly always at one, and a round averages what is left.
    """

    spare_bytes = 32 << 20

    def __init__(self) -> None:
        self._random = random.Random()  # unseeded, so that the spread between processes includes placement

    def next_offset(self, size: int, arena_address: int) -> int:
        alignment = min(max(power_of_two_from(size), _LEAST_ALIGNMENT), MOST_ALIGNMENT)
        return self._random.randrange(-arena_address % alignment, self.spare_bytes, alignment)
