"""What an audit asks about: operations, types, memories, orders and scopes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

FAMILY = "audit"
NOT_OFFERED = "not offered"

Kind = Literal["integer", "real", "composite"]
Form = Literal["old", "new", "discard", "view"]  # which value the caller gets, or an atomic View's operator


@dataclass(frozen=True)
class CType:
    name: str
    short: str  # for a column's head
    size: int
    kind: Kind = "integer"
    alias: str | None = None  # what the probe calls it, if not its name

    @property
    def unsigned(self) -> bool:
        return self.name.startswith("unsigned")


@dataclass(frozen=True)
class Operation:
    name: str
    action: str
    form: Form


@dataclass(frozen=True)
class Cell:
    operation: Operation
    ctype: CType
    memory: str = "global"
    order: str = "relaxed"
    scope: str = "device"


CTYPES = {
    ctype.name: ctype
    for ctype in (
        CType("char", "char", 1),
        CType("signed char", "schar", 1),
        CType("unsigned char", "uchar", 1),
        CType("short", "short", 2),
        CType("unsigned short", "ushort", 2),
        CType("int", "int", 4),
        CType("unsigned int", "uint", 4),
        CType("long", "long", 8),
        CType("unsigned long", "ulong", 8),
        CType("long long", "llong", 8),
        CType("unsigned long long", "ullong", 8),
        CType("float", "float", 4, "real"),
        CType("double", "double", 8, "real"),
        CType("complex<float>", "cfloat", 8, "composite", "Complex<float>"),
        CType("complex<double>", "cdouble", 16, "composite", "Complex<double>"),
        CType("24-byte struct", "24B", 24, "composite", "Triple"),
    )
}
SYMBOLS = {"add": "+=", "sub": "-=", "inc": "++", "dec": "--", "and": "&=", "or": "|=", "xor": "^="}
SWAPS = ("exchange", "compare_exchange")
UNARY = ("inc", "dec")
BITWISE = ("and", "or", "xor")


def _operations() -> Iterator[Operation]:
    for action in ("add", "sub", *UNARY, "min", "max", *BITWISE):
        yield Operation(f"fetch_{action}", action, "old")
        yield Operation(f"{action}_fetch", action, "new")
        yield Operation(action, action, "discard")
    yield from (Operation(action, action, "old") for action in SWAPS)
    yield from (Operation(f"view{symbol}", action, "view") for action, symbol in SYMBOLS.items())


OPERATIONS = {operation.name: operation for operation in _operations()}


def select(*, gpu: bool, orders: Sequence[str], scopes: Sequence[str], views: bool, full: bool) -> list[Cell]:
    """Relaxed, device scope and global memory come first. Every other setting gets the forms with an old value."""
    memories = ("global", "shared") if gpu else ("global",)
    settings = [(memory, "relaxed", "device") for memory in memories]
    if full:
        settings += [("global", *pair) for pair in product(orders, scopes if gpu else scopes[:1])][1:]
        settings += [("shared", "relaxed", "block")] if gpu and "block" in scopes else []
    cells = []
    for setting, operation, ctype in product(settings, OPERATIONS.values(), CTYPES.values()):
        every_form = setting == settings[0] or (full and setting[1:] == settings[0][1:])
        if _applies(operation, ctype) and (operation.form == "old" or every_form):
            cells += [Cell(operation, ctype, *setting)] if views or operation.form != "view" else []
    return cells


def _applies(operation: Operation, ctype: CType) -> bool:
    if ctype.kind == "composite":
        return operation.action in ("add", "sub", *SWAPS)
    return ctype.kind == "integer" or operation.action not in BITWISE
