"""What an instruction set's reader reports, in terms that hold for all of them."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from itertools import islice

# A spin lock looks at what its exchange returned straight away.
TEST_DISTANCE = 12


class Trait(Enum):
    UPDATE = auto()  # an atomic read-modify-write in one step
    COMPARE_EXCHANGE = auto()
    SPIN_LOCK = auto()  # an atomic exchange whose result decides a branch
    STORE = auto()  # an ordinary store, other than to the stack
    OPAQUE = auto()  # control passes to code that is not in the listing


def is_tested(following: Iterable[str], tests: Callable[[str], bool], overwrites: Callable[[str], bool]) -> bool:
    """Whether an instruction soon tests a register, before another replaces its value."""
    for line in islice(following, TEST_DISTANCE):
        if tests(line):
            return True
        if overwrites(line):
            return False
    return False


def of_call(target: str, lines: list[str]) -> set[Trait]:
    """What a call or jump to `target` adds. Code in the listing adds nothing, as it is read anyway."""
    if f"{target}:" in lines or any(word in target for word in _NEVER_RETURN):
        return set()
    # Kokkos 3 keeps its host lock table in the compiled library.
    return {Trait.SPIN_LOCK if "lock_address" in target else Trait.OPAQUE}


_NEVER_RETURN = ("abort", "assert", "__stack_chk_fail", "terminate", "_Unwind_Resume", "__throw_")
