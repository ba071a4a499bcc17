"""An ELF file's sections, functions and relocations.

pyelftools reads the header and the dynamic section. The three big tables are viewed as NumPy arrays, since a GPU
library has hundreds of thousands of rows in them.
"""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

MAGIC = b"\x7fELF"
X86_64, AARCH64, CUDA, AMDGPU = 62, 183, 190, 224
_SECTION = np.dtype("u4,u4,u8,u8,u8,u8,u4,u4,u8,u8").newbyteorder("<")
_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
_RELOCATION = np.dtype([("offset", "<u8"), ("kind", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_PROGBITS, _SYMTAB, _RELA, _NOBITS, _DYNSYM, _EXTENDED_INDICES = 1, 2, 4, 8, 11, 18
_EXECUTABLE, _COMPRESSED, _FUNCTION, _ELSEWHERE = 4, 0x800, 2, 0xFFFF
# A version, letters that end in R, three numbers, and the length of the letters' data. R's encoding comes last in that.
_AUGMENTED = re.compile(rb".z[PL]*R[A-Z]*\0(?:[\x80-\xff]*[\0-\x7f]){3}(.)", re.S)
_RELATIVE = 0x10

Buffer = Any  # bytes, a memory map, or a view of one


class Unreadable(Exception):
    """Why some code cannot be read, with the remedy."""


class NoTool(Unreadable):
    """No code of its architecture can be read here."""


class Damaged(Unreadable):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} is cut off or damaged; copy or build it again")


class Section(NamedTuple):
    number: int
    name: str
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int

    @property
    def is_code(self) -> bool:
        return self.kind == _PROGBITS and bool(self.flags & _EXECUTABLE)

    @property
    def is_stored(self) -> bool:
        return self.kind != _NOBITS


class Symbol(NamedTuple):
    address: int
    name: str
    number: int


class _Functions(NamedTuple):
    """The symbols of one section's functions, by address."""

    numbers: dict[int, int]
    names: dict[int, str]


_NO_FUNCTIONS = _Functions({}, {})


class _Stream(io.RawIOBase):
    """A buffer as a file, without a copy of it."""

    def __init__(self, data: Buffer) -> None:
        self._data, self._place = data, 0

    def seek(self, place: int, whence: int = 0) -> int:
        self._place = place + (0, self._place, len(self._data))[whence]
        return self._place

    def read(self, size: int = -1) -> bytes:
        part = bytes(self._data[self._place : None if size < 0 else self._place + size])
        self._place += len(part)
        return part


class Elf:
    """An ELF file. It raises Unreadable for what is damaged, and for what is not 64 bits and little-endian."""

    def __init__(self, data: Buffer) -> None:
        self.data = data
        self._strings: dict[int, bytes] = {}
        try:
            self._file = ELFFile(_Stream(data))
            count, names = self._file.num_sections(), self._file.get_shstrndx()
        except Exception as error:  # pyelftools raises whatever a damaged field leads it to
            raise Damaged("the ELF file") from error
        if self._file.elfclass != 64 or not self._file.little_endian:
            raise Unreadable("32-bit and big-endian code is not read")
        self.machine: int = struct.unpack_from("<H", data, 18)[0]
        self.flags: int = self._file["e_flags"]
        self.abi_version: int = data[8]
        self.is_object: bool = self._file["e_type"] == "ET_REL"
        if not count:
            raise Unreadable("its section headers were removed; scan a copy that has them")
        rows = self._table(self._file["e_shoff"], count * _SECTION.itemsize, _SECTION).tolist()
        if names >= count:
            raise Damaged("the ELF file")
        strings = bytes(self._slice(*rows[names][4:6]))
        self.sections = [Section(n, _text(strings, row[0]), *row[1:8]) for n, row in enumerate(rows)]
        needed = (each for each in self.sections if each.is_code or each.kind in (_SYMTAB, _DYNSYM))
        if any(each.offset + each.size > len(data) for each in needed):
            raise Damaged("the ELF file")

    @property
    def size(self) -> int:
        """The file's own length, which is needed where it is embedded in more data."""
        header = self._file.header
        tables = (header[f"e_{kind}off"] + header[f"e_{kind}num"] * header[f"e_{kind}entsize"] for kind in ("sh", "ph"))
        return int(max(*tables, *(each.offset + each.size for each in self.sections if each.kind == _PROGBITS)))

    @property
    def has_lines(self) -> bool:
        return any(each.name in (".debug_line", ".zdebug_line", ".gnu_debuglink") for each in self.sections)

    @property
    def debug_link(self) -> str | None:
        """The name of the file that its debug information was moved to."""
        links = (each for each in self.sections if each.name == ".gnu_debuglink")
        return next((_text(bytes(self.content(each)[:4096]), 0) for each in links), None)

    @property
    def expanded_size(self) -> int:
        """The bytes that its compressed sections claim to hold."""
        total = 0
        for section in (each for each in self.sections if each.is_stored):
            if section.flags & _COMPRESSED:
                total += int.from_bytes(self.content(section)[8:16], "little")
            elif section.name.startswith(".zdebug"):
                total += int.from_bytes(self.content(section)[4:12], "big")
        return total

    def content(self, section: Section) -> Buffer:
        return self._slice(section.offset, section.size)

    def functions(self, section: Section) -> list[Symbol]:
        """The functions of a section that a symbol names, in order of address."""
        numbers, names = self._functions.get(section.number, _NO_FUNCTIONS)
        return [Symbol(address, names[address], numbers[address]) for address in sorted(names)]

    def function_names(self, section: Section) -> Mapping[int, str]:
        """The same by address, which is much quicker for a library with hundreds of thousands."""
        return self._functions.get(section.number, _NO_FUNCTIONS).names

    def address_of(self, name: str) -> int | None:
        """The address of a symbol that the file defines."""
        for table in (each for each in self.sections if each.kind in (_DYNSYM, _SYMTAB)):
            symbols, strings = self._symbols(table)
            places = [found.start() for found in re.finditer(re.escape(name.encode()) + b"\0", strings)]
            for address in symbols["value"][np.isin(symbols["name"], places) & (symbols["section"] != 0)]:
                return int(address)
        return None

    def unwound_starts(self) -> list[int]:
        """The addresses at which functions begin, read from the unwinding tables, which stripping leaves."""
        starts = []
        for section in (each for each in self.sections if each.name == ".eh_frame" and not self.is_object):
            table, place, relative = self.content(section), 0, set[int]()
            while place + 12 <= len(table):
                length, common, start = struct.unpack_from("<IIi", table, place)
                if common and length:
                    is_relative = place + 4 - common in relative
                    starts.append(section.address + place + 8 + start if is_relative else start)
                elif _has_relative_starts(bytes(table[place + 8 : place + 4 + length])):
                    relative.add(place)
                place += 4 + length
        return starts

    def relocations(self, section: Section | None = None) -> Iterator[tuple[int, str]]:
        """Each place that will hold a named symbol: those of one section of an object, or else those for the loader."""
        for table in self._relocation_tables.get(section.number if section else None, []):
            if table.link < len(self.sections):
                symbols, strings = self._symbols(self.sections[table.link])
                rows = self._table(table.offset, table.size, _RELOCATION)
                rows = rows[(rows["symbol"] > 0) & (rows["symbol"] < len(symbols))]
                for place, name in zip(rows["offset"].tolist(), symbols["name"][rows["symbol"]].tolist(), strict=True):
                    yield place, _text(strings, name)

    def dynamic(self, *tags: str) -> list[str]:
        """The values of tags such as "needed" and "runpath"."""
        try:
            sections = (self._file.get_section(each.number) for each in self.sections if each.name == ".dynamic")
            entries = [entry for section in sections for entry in getattr(section, "iter_tags", list)()]
            return [getattr(entry, tag) for entry in entries for tag in tags if hasattr(entry, tag)]
        except (ELFError, ValueError, OverflowError, AttributeError, AssertionError) as error:
            raise Damaged("the list of its libraries") from error

    @cached_property
    def _relocation_tables(self) -> dict[int | None, list[Section]]:
        tables: dict[int | None, list[Section]] = {}
        for table in (each for each in self.sections if each.kind == _RELA):
            tables.setdefault(table.info if self.is_object else None, []).append(table)
        return tables

    @cached_property
    def _functions(self) -> dict[int, _Functions]:
        """By the number of their section."""
        table = next((each for kind in (_SYMTAB, _DYNSYM) for each in self.sections if each.kind == kind), None)
        if not table:
            return {}
        symbols, strings = self._symbols(table)
        places = symbols["section"].astype(np.int64)
        for more in (each for each in self.sections if each.kind == _EXTENDED_INDICES and each.size == 4 * len(places)):
            places = np.where(places == _ELSEWHERE, self._table(more.offset, more.size, np.dtype("<u4")), places)
        numbers = np.flatnonzero(symbols["info"] & 15 == _FUNCTION)
        found = defaultdict[int, _Functions](lambda: _Functions({}, {}))
        columns = numbers, places[numbers], symbols["value"][numbers], symbols["name"][numbers]
        for number, place, address, name in zip(*(column.tolist() for column in columns), strict=True):
            own = found[place]
            own.numbers[address], own.names[address] = number, _text(strings, name)  # globals come last
        return found

    def _symbols(self, table: Section) -> tuple[Any, bytes]:
        if table.link >= len(self.sections):
            raise Damaged("its symbol table")
        if table.link not in self._strings:
            self._strings[table.link] = bytes(self.content(self.sections[table.link]))
        return self._table(table.offset, table.size, _SYMBOL), self._strings[table.link]

    def _table(self, offset: int, size: int, row: np.dtype[Any]) -> Any:
        return np.frombuffer(self._slice(offset, size), row, size // row.itemsize)

    def _slice(self, offset: int, size: int) -> Buffer:
        if offset + size > len(self.data):
            raise Damaged("the ELF file")
        return self.data[offset : offset + size]


def _has_relative_starts(common: bytes) -> bool:
    """Of the entries that share this common entry of an unwinding table. Under -fno-pic they are plain addresses."""
    found = _AUGMENTED.match(common)
    encoding = common[found.end() + found[1][0] - 1 :][:1] if found else b""
    return bool(encoding and encoding[0] & _RELATIVE)


def _text(strings: bytes, start: int) -> str:
    return strings[start : strings.find(b"\0", start)].decode(errors="replace")
