"""One adapter a library. Another library is one more module here, with an `ADAPTER`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from atomics.audit.cells import UNARY, Cell
from atomics.audit.toolchain import Request, Toolchain
from atomics.errors import UserError
from atomics.model.discovery import modules_of

ORDERS = ("relaxed", "acquire", "release", "acq_rel", "seq_cst")
SCOPES = ("device", "block", "system")


@dataclass(frozen=True)
class Library:
    """An opened library: how to compile against it, and how it spells each cell."""

    name: str
    environment: dict[str, str]  # its version and configuration
    default_arch: str
    toolchain: Callable[[str], Toolchain]  # for an architecture
    prelude: str  # C++ that includes the library and defines `Complex<Real>`; @PROBE@ stands for probe.hpp
    spellings: Callable[[Cell], list[str]]  # statements to try in turn; none if the library has no such thing
    view_prelude: str | None = None  # for atomic Views, whose headers take longer to compile
    orders: Sequence[str] = ORDERS[:1]
    scopes: Sequence[str] = SCOPES[:1]


@dataclass(frozen=True)
class Adapter:
    """How `atomics audit` offers a library."""

    flag: str  # without its dashes
    name: str  # as in its `Library`
    metavar: str | None  # of the flag's folder. With none, the folder is the command's optional argument.
    help: str
    open: Callable[[Any, Request], Library]  # given that folder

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


def find_header(header: str, folders: Sequence[Path]) -> Path | None:
    return next((folder / header for folder in folders if (folder / header).is_file()), None)


def header_folder(header: str, given: Path, flag: str, below: Sequence[str], includes: Sequence[Path]) -> Path:
    """The include folder: the one given, a usual one below it, or one from --include."""
    for folder in (given, *(given / name for name in below), *includes):
        if given.is_dir() and (folder / header).is_file():
            return folder
    raise UserError(f"{flag} {given}: {header} is not there; give the folder that holds it")


def macros(header: Path | None) -> dict[str, str]:
    """What a header defines; nothing if it is not there."""
    text = header.read_text(errors="replace") if header and header.is_file() else ""
    return dict(re.findall(r"^#[ \t]*define[ \t]+(\w+)[ \t]*(.*?)\s*$", text, re.MULTILINE))
