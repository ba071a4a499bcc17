"""The increment of a counter in shared memory, picked out of SASS that has other atomics too."""

import re

from atomics.codegen.flow import is_in_loop
from atomics.model import Code, Mechanism

# From sm_80 one instruction adds the number of active lanes. Before that, ptxas has one lane add their count.
_NATIVE = re.compile(r"ATOMS\.(?:POPC\.INC\.32|ADD) ")
_SWAP = re.compile(r"ATOMS\.CAS \w+, \[.*\], (?P<expected>R\d+), (?P<desired>R\d+)")
_DOUBLE_ADD = re.compile(r"ATOMS\S*\.(?:64|F64)\b")


def read_increment(listing: str) -> Code:
    """For a kernel whose only 32-bit add in shared memory is the increment."""
    found = increment_opcodes(listing)
    mechanism: Mechanism = "cas" if "ATOMS.CAS" in found else "native" if found else "unknown"
    return Code("sass", mechanism, listing)


def increment_opcodes(listing: str) -> list[str]:
    written, lines = listing.splitlines(), _bare(listing)
    return _opcodes(
        [
            line
            for number, line in enumerate(lines)
            if _NATIVE.match(line) or (_swaps_in_one_more(lines, number) and is_in_loop(written, number))
        ]
    )


def double_add_opcodes(listing: str) -> list[str]:
    return _opcodes([line for line in _bare(listing) if _DOUBLE_ADD.match(line)])


def _swaps_in_one_more(lines: list[str], number: int) -> bool:
    """Unlike the compare-and-swap that claims a slot, whose new value is a key."""
    if not (swap := _SWAP.fullmatch(lines[number])):
        return False
    writer = next((line for line in reversed(lines[:number]) if re.match(rf"\S+ {swap['desired']},", line)), "")
    return bool(re.fullmatch(rf"V?IADD\S* \w+, (?:PT, )*{swap['expected']}, 0x1(?:, RZ)?", writer))


def _bare(listing: str) -> list[str]:
    return [re.sub(r"^@\S+ |\.reuse", "", line) for line in listing.splitlines()]


def _opcodes(lines: list[str]) -> list[str]:
    return sorted({line.partition(" ")[0] for line in lines})
