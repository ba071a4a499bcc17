"""One file of host code: its functions, and what each of them holds."""

import os
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path

from atomics.codegen.binaries.elf import Elf, Section, Unreadable
from atomics.codegen.binaries.images import mapped
from atomics.codegen.disassembly import Share, functions_of
from atomics.codegen.disassembly.host import every_function, known_callees
from atomics.codegen.flow import Flow
from atomics.codegen.instructions import Function
from atomics.codegen.isa import InstructionReader, reader_of
from atomics.codegen.lines import Chain, inline_chains, users_line
from atomics.codegen.sites import find_sites
from atomics.model.sites import Site
from atomics.profile.libraries import ALLOCATORS, library_name
from atomics.symbols.debug_files import build_id, debug_file
from atomics.symbols.launch_stubs import STUB
from atomics.symbols.retries import instructions_of

ARCH = os.uname().machine
ALLOCATING = re.compile(
    r"(?:__libc_|__GI_(?:__libc_)?)?(?:malloc|calloc|realloc|c?free|memalign|posix_memalign|aligned_alloc)$"
    r"|_int_(?:malloc|free|realloc|memalign)|malloc_consolidate|sysmalloc|unlink_chunk|tcache_|_Z(?:n[wa]|d[la])"
)
_CALL = re.compile(r"(?:callq?|bl) \*?([\w.$]+)")
_TAIL_CALL = re.compile(r"(?:jmp|b) ([\w.$]+)")
_INDIRECT_CALL = re.compile(r"callq? \*.*%|blr")
_TRANSFER = re.compile(r"(?:notrack |bnd )?(?:j|call|ret)")
LARGEST_WRAPPER = 768  # bytes
_SYSTEM_CALL = {"x86_64": b"\x0f\x05", "aarch64": b"\x01\x00\x00\xd4"}


@dataclass
class Body:
    """What one function holds."""

    sites: list[Site] = field(default_factory=list)
    at_sites: set[int] = field(default_factory=set)  # a sample lands on an atomic, or on the instruction after it
    calls: dict[int, str | int] = field(default_factory=dict)  # by address: the callee's symbol, or else its address
    exits: list[int] = field(default_factory=list)  # where it jumps to, outside itself
    site_at: dict[int, Site] = field(default_factory=dict)  # by each address whose samples are that site's time
    returns: dict[int, int] = field(default_factory=dict)  # each call's address, by the address that it returns to
    tail_calls: dict[int, str] = field(default_factory=dict)  # by the address of the jump
    enters_kernel: bool = False
    calls_pointers: bool = False
    addresses: Sequence[int] = ()  # of its instructions
    entries: set[int] = field(default_factory=set)  # those that a jump or a return can lead to

    def just_run(self, address: int) -> int:
        """On x86-64 an interrupt waits for a slow instruction, so its sample lands on the next one."""
        index = bisect_right(self.addresses, address) - 1
        is_known = ARCH == "x86_64" and index > 0 and address not in self.entries
        return self.addresses[index - 1] if is_known else address


class Binary:
    """A file that cannot be read, such as one that has gone, has no functions, and `unread` says why.

    `known_as` is its path in the program, if `path` is only a way to reach it.
    """

    def __init__(self, path: str, known_as: str | None = None) -> None:
        self.path, self._known_as = Path(path), Path(known_as or path)
        self.file: Elf | None = None
        self.unread: str | None = None
        self.build_id = ""
        self.debug: tuple[Path, Elf] | None = None  # the separate file with its symbols and lines
        self.symbols: dict[int, str] = {}  # of each function, by its address; empty if it was stripped
        self._bodies: dict[int, Body] = {}
        try:
            self._read_symbols(Elf(mapped(self.path)))
        except (OSError, Unreadable) as error:
            self.unread = str(getattr(error, "strerror", None) or error)
        self._starts = sorted(self.symbols)

    def start_of(self, address: int) -> int:
        """Of the function that holds this address, or zero. A linkage stub is named as the function that it calls."""
        for section in self._code_sections:
            if 0 <= address - section.address < section.size:
                if ".plt" not in section.name:
                    return self._starts[bisect_right(self._starts, address) - 1]
                stub = next((at for at in range(address, address - 16, -1) if at in self._callees), 0)
                self.symbols[stub] = self._callees.get(stub, "")
                return stub
        return 0

    def called_at(self, last_byte: int) -> int | None:
        """The start of the named function of this file that a direct call leads to. It needs no disassembly."""
        call, target = self.code(last_byte - 4, last_byte + 1), None
        if ARCH == "x86_64" and call.startswith(b"\xe8"):
            target = last_byte + 1 + int.from_bytes(call[1:], "little", signed=True)
        elif ARCH == "aarch64" and (word := int.from_bytes(call[-4:], "little")) >> 26 == 0b100101:
            target = last_byte - 3 + 4 * ((word & 0x1FFFFFF) - (word & 0x2000000))
        return target if target and self.symbols.get(target) and not self.is_stub(target) else None

    def is_stub(self, start: int) -> bool:
        return any(".plt" in each.name and 0 <= start - each.address < each.size for each in self._code_sections)

    def locate(self, offset: int) -> tuple[int, int]:
        """The address of a place in the file, and its function's."""
        for section in self._code_sections:
            if 0 <= offset - section.offset < section.size:
                address = section.address + offset - section.offset
                return address, self.start_of(address)
        return 0, 0

    def code(self, start: int, end: int | None = None) -> bytes:
        """From one address to another, or to the end of the function that begins there."""
        for section in self._code_sections:
            if self.file and 0 <= start - section.address < section.size:
                place = bisect_right(self._starts, start)
                following = self._starts[place : place + 1]
                last = end or min([*following, section.address + section.size])
                return bytes(self.file.content(section)[start - section.address : last - section.address])
        return b""

    def wraps_system_call(self, start: int) -> bool:
        """Whether the function is small and enters the kernel, so that a sample in it stands for time there."""
        code = self.code(start)
        return (
            len(code) <= LARGEST_WRAPPER
            and _SYSTEM_CALL.get(ARCH, b"?") in code
            and self.bodies([start])[start].enters_kernel
        )

    def bodies(self, starts: Collection[int]) -> dict[int, Body]:
        if self.file and (reader := reader_of(ARCH)) and (new := set(starts) - self._bodies.keys()):
            with suppress(Unreadable):
                for _, function in functions_of([self.file], ARCH, Share(only=new)):
                    if function.texts:
                        self._bodies[function.addresses[0]] = self._body(reader, function)
        return {start: self._bodies.setdefault(start, Body()) for start in starts}

    def chains(self, addresses: Iterable[int]) -> dict[int, Chain]:
        """The inlined functions and lines at each address. Raises Unreadable if it has some that cannot be had."""
        if not self.file:
            return {}
        path, file = self.debug or (self.path, self.file)
        return inline_chains(file, path, addresses)

    def lines(self, addresses: Iterable[int]) -> dict[int, str | None]:
        with suppress(Unreadable):
            return {address: users_line(chain) if chain else None for address, chain in self.chains(addresses).items()}
        return {}

    def allocates(self, start: int) -> bool:
        symbol = self.symbols.get(start, "")
        return bool(ALLOCATING.match(symbol) or ALLOCATORS.match(self._known_as.name)) or start in self._behind_malloc

    @cached_property
    def has_launch_lines(self) -> bool:
        """Whether it has source lines, and a compiler's stubs that launch GPU kernels."""
        has_lines = self.debug or (self.file and any(each.name == ".debug_line" for each in self.file.sections))
        return bool(has_lines) and any(STUB in symbol for symbol in self.symbols.values())

    def _read_symbols(self, file: Elf) -> None:
        self.symbols = every_function(file)
        self.file, self.build_id = file, build_id(file)
        if not any(each.name == ".debug_line" for each in file.sections):
            self.debug = debug_file(file, self._known_as)
        if self.debug:
            moved = (each for section in self.debug[1].sections for each in self.debug[1].functions(section))
            # An exported name comes first, so that a library reads the same with and without its debug file.
            self.symbols |= {each.address: each.name for each in moved if self.symbols.get(each.address) == ""}

    @cached_property
    def _code_sections(self) -> list[Section]:
        return [each for each in self.file.sections if each.is_code] if self.file else []

    @cached_property
    def _behind_malloc(self) -> set[int]:
        """The C library is often stripped, so the insides of its allocator are known by who calls them."""
        if library_name(self._known_as.name) != "libc" or self.debug:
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
        named = {start: symbol for start, symbol in self.symbols.items() if symbol}
        return named | known_callees(self.file, stubs, bool) if self.file else {}

    def _body(self, reader: InstructionReader, function: Function) -> Body:
        body, addresses = Body(find_sites(reader, function, ARCH)), function.addresses
        indices = {site: bisect_right(addresses, site.address) - 1 for site in body.sites}
        flow = Flow(reader, function)
        for site, index in indices.items():
            if site.mechanism in ("cas", "lock"):
                body.site_at |= {addresses[each]: site for each in instructions_of(flow, index)}
        body.site_at |= {site.address: site for site in body.sites}
        # The instruction after an atomic takes its samples, even where that is an atomic too.
        body.site_at |= {after: site for site, index in indices.items() for after in addresses[index + 1 : index + 2]}
        body.at_sites = set(body.site_at)
        body.enters_kernel = any(text.startswith(("syscall", "svc ")) for text in function.texts)
        body.calls_pointers, body.addresses = any(map(_INDIRECT_CALL.match, function.texts)), addresses
        for index, (address, text) in enumerate(zip(addresses, function.texts, strict=True)):
            if _TRANSFER.match(text):
                target = function.index_of(text.rpartition(" ")[2])
                body.entries.update(addresses[index + 1 : index + 2])
                # A jump back over a return comes from a rare branch that was moved past the function's end.
                if target is not None and not (text.startswith("jmp") and "ret" in function.texts[target:index]):
                    body.entries.add(addresses[target])
            if call := _CALL.match(text):
                body.calls[address] = self._named(call[1])
                body.returns |= dict.fromkeys(addresses[index + 1 : index + 2], address)
            elif (jump := _TAIL_CALL.fullmatch(text)) and function.index_of(jump[1]) is None:
                body.exits += [int(jump[1], 16)] if jump[1].startswith("0x") else []
                body.tail_calls |= {address: callee} if isinstance(callee := self._named(jump[1]), str) else {}
        return body

    def _named(self, target: str) -> str | int:
        return self._callees.get(int(target, 16), int(target, 16)) if target.startswith("0x") else target
