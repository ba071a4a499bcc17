"""One adapter a library. Another library is one more module here, with an `ADAPTER`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from atomics.audit.cells import SYMBOLS, UNARY, Cell
from atomics.audit.toolchain import Request, Toolchain
from atomics.errors import UserError
from atomics.model.discovery import modules_of
from atomics.toolchain.headers import macros as macros

ORDERS = ("relaxed", "acquire", "release", "acq_rel", "seq_cst")
SCOPES = ("device", "block", "system")


@dataclass(frozen=True)
class Library:
    """An opened library: how to compile against it, and how it spells each cell."""

    name: str
    environment: dict[str, str]  # its version and configuration
    default_arch: str
    toolchain: Callable[[str], Toolchain]  # for an architecture
    # C++ that includes the library and defines `Complex<Real>`, `Half` and `BFloat`. @PROBE@ stands for probe.hpp, and
    # @TYPES@ for types.hpp, which defines the three for a library that has none of its own.
    prelude: str
    spellings: Callable[[Cell], list[str]]  # statements to try in turn; none if the library has no such thing
    view_prelude: str | None = None  # for atomic Views and 16-bit floats, whose headers take longer to compile
    orders: Sequence[str] = ORDERS[:1]
    scopes: Sequence[str] = SCOPES[:1]
    platforms: Sequence[str] = ("host", "cuda", "hip")  # for which it has atomics


@dataclass(frozen=True)
class Adapter:
    """How `atomics audit` offers a library."""

    flag: str  # without its dashes
    name: str  # as in its `Library`
    metavar: str | None  # of the flag's folder. With none, the folder is the command's optional argument.
    help: str
    open: Callable[[Any, Request], Library]  # given that folder
    is_builtin: bool = False  # it comes with the compiler, so it takes no folder

    @property
    def takes_headers(self) -> bool:
        return not (self.metavar or self.is_builtin)

    @property
    def usage(self) -> list[str]:
        return [f"--{self.flag}", *filter(None, [self.metavar])]


def adapters() -> list[Adapter]:
    return [module.ADAPTER for module in modules_of(__name__)]


def call(function: str, cell: Cell, *trailing: str) -> str:
    """A free function in the style of Kokkos and desul."""
    action = cell.operation.action
    operands = [] if action in UNARY else ["expected", "v"] if action == "compare_exchange" else ["v"]
    expression = f"{function}({', '.join(['p', *operands, *trailing])})"
    return expression if cell.operation.form == "discard" else f"*out = {expression}"


def on_reference(reference: str, order: str, cell: Cell) -> list[str]:
    """In the style of std::atomic_ref."""
    action, form = cell.operation.action, cell.operation.form
    if cell.ctype.kind == "composite" and action in SYMBOLS:
        return []  # it has arithmetic only for numbers
    if action == "compare_exchange":
        return [f"{reference}.compare_exchange_strong(expected, v, {order}); *out = expected"]
    if form == "new":  # only the operators give the new value, and they take no order: they are seq_cst
        symbol = SYMBOLS.get(action)
        expression = f"{symbol}{reference}" if action in UNARY else f"{reference} {symbol} v"
        return [f"*out = {expression}"] if symbol else []
    method = {"inc": "fetch_add", "dec": "fetch_sub", "exchange": "exchange"}.get(action, f"fetch_{action}")
    expression = f"{reference}.{method}({'T(1)' if action in UNARY else 'v'}, {order})"
    return [expression if form == "discard" else f"*out = {expression}"]


def find_header(header: str, folders: Sequence[Path]) -> Path | None:
    return next((folder / header for folder in folders if (folder / header).is_file()), None)


def header_folder(header: str, given: Path, flag: str, below: Sequence[str], includes: Sequence[Path]) -> Path:
    """The include folder: the one given, a usual one below it, or one from --include."""
    for folder in (given, *(given / name for name in below), *includes):
        if given.is_dir() and (folder / header).is_file():
            return folder
    raise UserError(f"{flag} {given}: {header} is not there; give the folder that holds it")
