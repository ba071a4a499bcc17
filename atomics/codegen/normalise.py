"""Listings without what differs between two builds of the same code: names and addresses.

A register becomes its kind and width. Opcodes, their suffixes, immediates and where each branch goes all stay.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from atomics.codegen.instructions import ADDRESS
from atomics.codegen.isa import reader_of

LABEL = re.compile(r"<label \d+>")

_SYMBOL = re.compile(r"(?<![%\w.])(?:[A-Za-z_.]|(?<=\()\$)[\w.$]*(?:@\w+)?")
_CLONE = re.compile(r"@\w+$|\.plt$|\.(?:isra|constprop|part|llvm|lto_priv)\.\d+")
_MANGLED_PART = re.compile(r"L[a-z]n?\d+E|[ST][0-9A-Z]*_|(B?)(\d{1,9})|.")


class Line(NamedTuple):
    normal: str
    written: str


@lru_cache(maxsize=4096)  # many cases share one listing
def normalise(isa: str, listing: str) -> tuple[Line, ...]:
    """For an instruction set not known here, only labels and symbols are normalised."""
    written = [" ".join(words) for line in listing.splitlines() if (words := line.split())]
    targets = {symbol for line in written for symbol in _SYMBOL.findall(line.partition(" ")[2])}
    written = [line for line in written if not line.endswith(":") or line[:-1] in targets]
    labels = {name: f"<label {n}>" for n, name in enumerate(line[:-1] for line in written if line.endswith(":"))}
    named = [_with_labels(line, labels) for line in written]
    return tuple(map(Line, reader.normalise(named) if (reader := reader_of(isa)) else named, written))


def _with_labels(line: str, labels: dict[str, str]) -> str:
    if line.endswith(":"):
        return f"{labels[line[:-1]]}:"
    opcode, space, operands = line.partition(" ")
    return opcode + space + _SYMBOL.sub(lambda symbol: labels.get(symbol[0]) or _outside(symbol[0]), operands)


def _outside(symbol: str) -> str:
    """A name that the listing does not define. A function's stays: it is all that is known of that code."""
    if symbol.startswith(".L"):
        return ADDRESS
    symbol = _CLONE.sub("", symbol)
    return _without_unique_parts(symbol) if symbol.startswith("_Z") else re.sub(r"__internal_\d+_", "", symbol)


def _without_unique_parts(mangled: str) -> str:
    """Numba counts compilations in ABI tags, and nvcc hashes the file's path into anonymous namespaces."""
    kept, start = [], 0
    while part := _MANGLED_PART.match(mangled, start):
        start = part.end() + int(part[2] or 0)
        if not part[1] and not (part[2] and mangled.startswith(("_GLOBAL__N", "_INTERNAL_"), part.end())):
            kept.append(mangled[part.start() : start])
    return "".join(kept)
