"""Instructions with their addresses, and what each does, in terms that hold for every instruction set."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# A constant, a register's name, or an operation with its operands: ("add", "rax", 8), ("load", "rdi").
# Floating-point operations carry their width, as "add.32". A condition is ("lt" | "gt" | "test", ("cmp", a, b)).
Term = int | str | tuple[Any, ...]
OLD = "old"  # the register that holds what the latest atomic found in memory
ELSEWHERE = "*"  # the target of a jump through a register
RETURN = "return"  # the target of a conditional return
ADDRESS = "<address>"  # stands for one in a normalised listing
_NUMBER = re.compile(r"(?<![\w.%])0x[0-9a-f]{1,32}\b")


class Atomic(NamedTuple):
    """What one instruction, or one call of a helper, does atomically."""

    op: str | None  # "fence" for a fence
    bits: int | None = None
    address: Term = ("nowhere",)
    value: Term = ("nothing",)
    expected: Term | None = None  # of a compare-exchange
    real: bool = False
    memory: str | None = None
    scope: str | None = None
    order: str | None = None
    parts: int = 1
    # Or "exclusive" for a load-store pair; "spin" for the assembler's own loop, which is "side" where it only stands in
    # for a generic atomic whose pointer is not to global memory; or a `Helper`'s.
    form: str = "instruction"


class Control(NamedTuple):
    """Where an instruction can pass control."""

    target: str | None = None  # a label or an address
    falls: bool = True  # to the next instruction
    callee: str | None = None


class Step(NamedTuple):
    """What an instruction computes. Every term is read before any register is written."""

    writes: Sequence[tuple[str, Term]] = ()
    store: tuple[Term, Term, int | None] | None = None  # address, value and bits
    atomic: Atomic | None = None
    condition: Term | None = None  # of a branch, or of a predicated instruction
    on_stack: bool = False  # its store is a spill


@dataclass
class Function:
    """A function's instructions in order, with the callees of a listing behind them."""

    texts: Sequence[str]
    addresses: Sequence[int]
    labels: dict[str, int] = field(default_factory=dict)  # of a listing, which has no real addresses
    name: str = ""
    section: str = ""

    @classmethod
    def of_listing(cls, lines: Sequence[str]) -> "Function":
        texts: list[str] = []
        labels: dict[str, int] = {}
        seen: dict[str, int] = {}  # an assembler's numbered labels repeat, and "1b" or "1f" means the nearest

        def numbered(use: re.Match[str]) -> str:
            return f".L{use[1]}.{seen.get(use[1], 0) + (use[2] == 'f')}"

        for line in lines:
            if not line.endswith(":"):
                texts.append(re.sub(r"(?<=[ ,])(\d+)([bf])$", numbered, line))
            elif (name := line[:-1]).isdecimal():
                seen[name] = seen.get(name, 0) + 1
                labels[f".L{name}.{seen[name]}"] = len(texts)
            else:
                labels[name] = len(texts)
        return cls(texts, range(len(texts)), labels)

    def index_of(self, target: str | None) -> int | None:
        """Of the instruction that a label or an address names, if it is in here."""
        if target and re.fullmatch(r"0x[0-9a-f]+", target):
            index = bisect_left(self.addresses, address := int(target, 16))
            return index if index < len(self.addresses) and self.addresses[index] == address else None
        index = self.labels.get(target or "", len(self.texts))
        return index if index < len(self.texts) else None


def operands_of(text: str) -> list[str]:
    """Split at the commas that no bracket holds."""
    return [each.strip() for each in re.findall(r"(?:\([^)]*\)|\[[^]]*\]|\{[^}]*\}|[^,])+", text) if each.strip()]


def number_or_symbol(text: str) -> Term:
    try:
        return int(text, 0)
    except ValueError:
        return (f"symbol {text}",)


def in_decimal(text: str) -> str:
    return _NUMBER.sub(lambda number: str(int(number[0], 16)), text)
