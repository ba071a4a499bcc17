"""Which mechanism a piece of machine code uses for its atomic operation."""

from atomics.codegen import aarch64, sass, x86
from atomics.codegen.traits import Trait
from atomics.model import Code, Mechanism

_READERS = {"sass": sass.traits, "x86_64": x86.traits, "aarch64": aarch64.traits}


def classify(isa: str, lines: list[str], *, asks_for_compare_exchange: bool = False) -> Mechanism:
    """The slowest mechanism in the code. A compare-and-swap instruction is native where it was asked for."""
    traits = _READERS[isa](lines) if isa in _READERS else set()
    if Trait.SPIN_LOCK in traits:
        return "lock"
    if Trait.OPAQUE in traits:
        return "unknown"
    if Trait.COMPARE_EXCHANGE in traits:
        return "native" if asks_for_compare_exchange else "cas"
    if Trait.UPDATE in traits:
        return "native"
    return "plain" if Trait.STORE in traits else "unknown"


def read_code(isa: str, lines: list[str], *, atomic: bool = True) -> Code:
    return Code(isa, classify(isa, lines) if atomic else None, "\n".join(lines))
