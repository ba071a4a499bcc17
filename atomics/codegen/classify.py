"""Which mechanism a piece of machine code uses for its atomic operation."""

import re

from atomics.codegen import aarch64, sass, x86
from atomics.codegen.flow import is_in_loop
from atomics.codegen.traits import Trait
from atomics.model import Code, Mechanism

_READERS = {"x86_64": x86.traits, "aarch64": aarch64.traits}
_COMPARE_EXCHANGE = re.compile(r"lock cmpxchg|cas|bl __aarch64_cas|(?:@\S+ )?ATOM\S*\.CAS")


def classify(
    isa: str, lines: list[str], *, asks_for_compare_exchange: bool = False, shared_memory: bool = False
) -> Mechanism:
    """The slowest mechanism in the code. A compare-and-swap is native where it was asked for and is not retried."""
    if isa == "sass":
        traits = sass.traits(lines, shared_memory=shared_memory)
    else:
        traits = _READERS[isa](lines) if isa in _READERS else set()
    if Trait.SPIN_LOCK in traits:
        return "lock"
    if Trait.OPAQUE in traits:
        return "unknown"
    if Trait.COMPARE_EXCHANGE in traits:
        return "native" if asks_for_compare_exchange and not _retries(lines) else "cas"
    if Trait.UPDATE in traits:
        return "native"
    return "plain" if Trait.STORE in traits else "unknown"


def read_code(isa: str, lines: list[str], *, atomic: bool = True) -> Code:
    return Code(isa, classify(isa, lines) if atomic else None, "\n".join(lines))


def _retries(lines: list[str]) -> bool:
    """As when a GPU swaps one byte by swapping the word around it."""
    return any(is_in_loop(lines, number) for number, line in enumerate(lines) if _COMPARE_EXCHANGE.match(line))
