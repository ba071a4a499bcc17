"""The host functions that samples fell in: their names, sites and calls, read from the files that were mapped."""

import os
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path

from atomics.codegen.binaries.elf import Elf, Unreadable
from atomics.codegen.binaries.images import mapped
from atomics.codegen.disassembly import Share, functions_of
from atomics.codegen.disassembly.host import known_callees, pieces
from atomics.codegen.instructions import Function
from atomics.codegen.isa import reader_of
from atomics.codegen.lines import source_lines
from atomics.codegen.sites import find_sites
from atomics.model.sites import Site
from atomics.trace.sampling import library_name

ARCH = os.uname().machine
ALLOCATING = re.compile(
    r"(?:__libc_|__GI_(?:__libc_)?)?(?:malloc|calloc|realloc|c?free|memalign|posix_memalign|aligned_alloc)$"
    r"|_int_(?:malloc|free|realloc|memalign)|malloc_consolidate|sysmalloc|unlink_chunk|tcache_|_Z(?:n[wa]|d[la])"
)
ALLOCATORS = re.compile(r"lib(?:jemalloc|tcmalloc|mimalloc|tbbmalloc|snmalloc)")
_CALL = re.compile(r"(?:callq?|bl) \*?([\w.$]+)")
_TAIL_CALL = re.compile(r"(?:jmp|b) (0x[0-9a-f]+)")


@dataclass
class Body:
    """What one function holds."""

    sites: list[Site] = field(default_factory=list)
    at_sites: set[int] = field(default_factory=set)  # a sample lands on an atomic, or on the instruction after it
    calls: dict[int, str | int] = field(default_factory=dict)  # by address: the callee's symbol, or else its address
    exits: list[int] = field(default_factory=list)  # where it jumps to, outside itself


class Binary:
    """A file that cannot be read, such as one that has gone, has no functions."""

    def __init__(self, path: str) -> None:
        self._path, self._file = Path(path), None
        self._bodies: dict[int, Body] = {}
        self._lines: dict[int, str | None] = {}
        self.symbols: dict[int, str] = {}  # of each function, by its address; empty if it was stripped
        with suppress(OSError, Unreadable):
            self._file = Elf(mapped(self._path)) if self._path.is_file() else None
            self.symbols = {piece.address: piece.name for piece in pieces(self._file, Share())} if self._file else {}
        self._starts = sorted(self.symbols)

    def locate(self, offset: int) -> tuple[int, int]:
        """The address of a place in the file, and its function's. A linkage stub counts as the function it calls."""
        for section in self._file.sections if self._file else ():
            if section.is_code and 0 <= offset - section.offset < section.size:
                address = section.address + offset - section.offset
                if ".plt" not in section.name:
                    return address, self._starts[bisect_right(self._starts, address) - 1]
                stub = next((at for at in range(address, address - 16, -1) if at in self._callees), 0)
                self.symbols[stub] = self._callees.get(stub, "")
                return address, stub
        return 0, 0

    def bodies(self, starts: Collection[int]) -> dict[int, Body]:
        if self._file and (reader := reader_of(ARCH)) and (new := set(starts) - self._bodies.keys()):
            for _, function in functions_of([self._file], ARCH, Share(only=new)):
                if function.texts:
                    self._bodies[function.addresses[0]] = self._body(function, find_sites(reader, function, ARCH))
        return {start: self._bodies.setdefault(start, Body()) for start in starts}

    def lines(self, addresses: Iterable[int]) -> dict[int, str | None]:
        if self._file and (new := [("", address) for address in set(addresses) - self._lines.keys()]):
            with suppress(Unreadable):
                found = source_lines(self._file, self._path, ARCH, new)
                self._lines |= {place[1]: found.get(place) for place in new}
        return self._lines

    def allocates(self, start: int) -> bool:
        symbol = self.symbols.get(start, "")
        return bool(ALLOCATING.match(symbol) or ALLOCATORS.match(self._path.name)) or start in self._behind_malloc

    @cached_property
    def _behind_malloc(self) -> set[int]:
        """The C library is stripped, so the insides of its allocator are known by who calls them."""
        if library_name(self._path.name) != "libc":
            return set()
        found, fresh = set[int](), {start for start, symbol in self.symbols.items() if ALLOCATING.match(symbol)}
        while fresh:
            found |= fresh
            targets = (each for body in self.bodies(fresh).values() for each in (*body.calls.values(), *body.exits))
            fresh = {each for each in targets if isinstance(each, int) and self.symbols.get(each) == ""} - found
        return found

    @cached_property
    def _callees(self) -> dict[int, str]:
        stubs = import_module(f"atomics.codegen.disassembly.{ARCH}").stubs
        return known_callees(self._file, stubs, bool) if self._file else {}

    def _body(self, function: Function, sites: list[Site]) -> Body:
        body, addresses = Body(sites), function.addresses
        for site in sites:
            body.at_sites |= set(addresses[bisect_right(addresses, site.address) - 1 :][:2])
        for address, text in zip(addresses, function.texts, strict=True):
            if call := _CALL.match(text):
                target = int(call[1], 16) if call[1].startswith("0x") else None
                body.calls[address] = call[1] if target is None else self._callees.get(target, target)
            elif (jump := _TAIL_CALL.fullmatch(text)) and function.index_of(jump[1]) is None:
                body.exits.append(int(jump[1], 16))
        return body
