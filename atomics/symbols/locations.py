"""Addresses as locations: first only by their function, which is cheap, and later with lines, sites and calls."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from atomics.codegen.binaries.elf import Unreadable
from atomics.codegen.lines import Chain
from atomics.codegen.names import demangled, short, stable
from atomics.codegen.origins import NOT_THE_USERS
from atomics.model.trace import THROUGH_A_POINTER, Function, Line, Location, Mapping, Row, Stack
from atomics.profile.ledger import readable
from atomics.profile.libraries import role_of
from atomics.profile.stacks import SYSTEM_ROLES, in_system, source_of
from atomics.symbols.binary import ARCH, Binary, Body
from atomics.symbols.files import REPLACED, HeldFile
from atomics.symbols.jit import JitNames
from atomics.symbols.launch_stubs import generated_links
from atomics.symbols.scripts import ScriptLine, is_pythons_own

LEAST_CALLER = 0.002  # of the samples that pass through a function, for its calls to be read
GENERATED = Mapping("generated code", "", ARCH, "jit")
_NUMBA_TAGS = re.compile(r"\[abi:[^]]*\]")

Code = HeldFile | JitNames | None
Frame = tuple[Code, int]  # with the file's own address. That of a call is the address of its last byte.


class Locations:
    """Those of one trace, each made once. It shares the files that `beside` reads, so one thread must work both."""

    def __init__(self, beside: "Locations | None" = None) -> None:
        self.gaps: set[str] = set()
        self._binaries: dict[HeldFile, Binary | None] = beside._binaries if beside else {}
        self._mappings: dict[HeldFile, Mapping] = {}
        self._files: dict[Function, HeldFile] = {}
        self._functions: dict[tuple[Code, int], Function] = {}
        self._locations: dict[tuple[Code, int, bool], Location] = {}
        self._script_functions: dict[str, Function] = {}
        self._script_lines: dict[ScriptLine, Location] = {}
        self._between: dict[tuple[Location, Function], Stack] = {}
        self._calls: set[Location] = set()
        self._accesses: set[Location] = set()
        self._described: set[Location] = set()

    def stack(self, frames: Iterable[Frame]) -> Stack:
        """Without lines and sites until `describe`, but with all that tells working from waiting."""
        stack = tuple(self._location(*frame, is_call=depth > 0) for depth, frame in enumerate(frames))
        stack = (*stack[:1], *(each for inner, outer in pairwise(stack) for each in self._up_to(outer, inner.function)))
        if 0 < (depth := len(in_system(stack))) < len(stack) and stack[depth] not in self._described:
            stack[depth].callee = self._callee(stack[depth])
        return stack

    def script_line(self, line: ScriptLine) -> Location:
        """It is described already, and its address is its line's number."""
        if line not in self._script_lines:
            named = Function(GENERATED, line.symbol, 0, line.function)
            function = self._script_functions.setdefault(line.symbol, named)
            self._script_lines[line] = Location(function, line.number, (_as_line(line),))
            self._described.add(self._script_lines[line])
        return self._script_lines[line]

    def access_at(self, code: Code, address: int) -> Location:
        """A load or store that samples were moved back to. It has its own line, and not the previous instruction's."""
        if (location := self._location(code, address, is_call=False)) not in self._accesses:
            self._accesses.add(location)
            self._described.discard(location)
        return location

    def start_of(self, function: Function) -> Location:
        """The place that stands for a whole function, where single instructions are too many to keep."""
        file = self._files.get(function)
        return self._location(file, function.start, is_call=False) if file else Location(function, function.start)

    def file_of(self, function: Function) -> HeldFile | None:
        return self._files.get(function)

    def binary_of(self, function: Function) -> Binary | None:
        return self.binary(file) if (file := self._files.get(function)) else None

    def binary(self, file: HeldFile) -> Binary | None:
        """None once the file has been written to, since its bytes are then no longer those that ran."""
        if not file.is_intact:
            return None
        if file not in self._binaries:
            self._binaries[file] = Binary(file.readable_at, file.path)
        return self._binaries[file]

    def describe(self, rows: Iterable[Row]) -> None:
        """Fill in the names, lines, sites and calls of the locations that these rows reach."""
        weights, leaves, fresh = Counter[Function](), set[Function](), set[Location]()
        total = 0
        for row in rows:
            total += 1
            leaves.update(each.function for each in row.stack[: len(in_system(row.stack)) + 1])
            weights.update({each.function for each in row.stack})
            fresh.update(row.stack, row.access.data.allocated_at if row.access else ())
        by_file: dict[HeldFile | None, list[Location]] = defaultdict(list)
        for location in fresh - self._described:
            by_file[self._files.get(location.function)].append(location)
        worth_reading = leaves | {function for function, weight in weights.items() if weight >= LEAST_CALLER * total}
        for file, locations in by_file.items():
            if file and (binary := self.binary(file)):
                self._read(binary, locations, worth_reading)
            elif file and not self._mappings[file].unread:
                self.gaps.add(f"{Path(file.path).name} has no lines or sites: {REPLACED}")
        _name(fresh - self._described)
        self._described |= fresh

    def _location(self, code: Code, address: int, *, is_call: bool) -> Location:
        if not (location := self._locations.get((code, address, is_call))):
            function = self._in_file(code, address) if isinstance(code, HeldFile) else self._generated(code, address)
            location = self._locations[code, address, is_call] = Location(function, address)
            self._calls |= {location} if is_call else set()
        return location

    def _in_file(self, file: HeldFile, address: int) -> Function:
        binary = self.binary(file)
        if file not in self._mappings:
            unread = binary.unread if binary else file.unread or REPLACED
            self._mappings[file] = Mapping(
                file.path, binary.build_id if binary else "", ARCH, role_of(file.path), unread
            )
        start = binary.start_of(address) if binary else 0
        if not (function := self._functions.get((file, start))):
            mapping = self._mappings[file]
            if binary and start and binary.is_stub(start):  # it only jumps on, so it is part of its callee
                mapping = replace(mapping, role="system")
            symbol = binary.symbols.get(start, "") if binary and start else ""
            function = self._functions[file, start] = Function(mapping, symbol, start)
            function.is_allocator = bool(binary and start and binary.allocates(start))
            self._files[function] = file
        return function

    def _generated(self, names: JitNames | None, address: int) -> Function:
        found = names.find(address) if names else None
        start, symbol = (found.start, found.name) if found else (0, "")
        return self._functions.setdefault((names if found else None, start), Function(GENERATED, symbol, start))

    def _up_to(self, caller: Location, entered: Function) -> Stack:
        """The caller's frame, after that of its callee if that went on by a jump and so left none itself."""
        if (caller, entered) not in self._between:
            self._between[caller, entered] = (*self._jumped_from(caller, entered), caller)
        return self._between[caller, entered]

    def _jumped_from(self, caller: Location, entered: Function) -> Stack:
        file, binary = self._files.get(caller.function), self.binary_of(caller.function)
        if not binary or caller.function.mapping.role in ("system", "runtime"):
            return ()
        start = binary.called_at(caller.address)
        if not start or stable(binary.symbols[start]) == stable(entered.symbol):  # also a cold part of the callee
            return ()
        jumps = binary.bodies([start])[start].tail_calls
        alike = [address for address, name in jumps.items() if name.lstrip("_") in entered.symbol]
        candidates = alike or list(jumps)
        return (self._location(file, candidates[0] if len(candidates) == 1 else start, is_call=True),)

    def _callee(self, location: Location) -> str | None:
        if not (binary := self.binary_of(location.function)) or not (start := location.function.start):
            return None
        body = binary.bodies([start])[start]
        callee = body.tail_calls.get(location.address) or body.calls.get(body.returns.get(location.address + 1, 0))
        return callee if isinstance(callee, str) else None

    def _read(self, binary: Binary, locations: list[Location], worth_reading: set[Function]) -> None:
        functions = {each.function for each in locations if each.function.start}
        if not binary.has_launch_lines:  # only its callee tells such a line from the user's
            functions &= worth_reading
        by_start = binary.bodies([each.start for each in functions])
        bodies = {each: by_start[each.start] for each in functions}
        places = {each: self._place(each, bodies.get(each.function) or Body()) for each in locations}
        wanted = {address for each, (address, _) in places.items() if each.function.mapping.role not in SYSTEM_ROLES}
        if wanted:
            wanted |= {site.address for body in bodies.values() for site in body.sites}
        for location in locations:
            if location in self._calls and location.function in bodies:
                location.callee = self._callee(location)
        callees = {address: each.callee for each, (address, _) in places.items() if each.callee}
        lines = self._lines(binary, locations[0].function.mapping, wanted, callees)
        _fill_in({function: body for function, body in bodies.items() if function.calls is None}, lines)
        for location, (address, is_site) in places.items():
            location.lines = lines.get(address, ())
            location.site = (
                next(each for each in location.function.sites if each.address == address) if is_site else None
            )

    def _place(self, location: Location, body: Body) -> tuple[int, bool]:
        """The instruction that the time here is the time of, and whether that is a site."""
        if location in self._calls:
            call = body.returns.get(location.address + 1, location.address)
            return call, any(each.address == call for each in body.sites)
        if site := body.site_at.get(location.address):
            return site.address, True
        return location.address if location in self._accesses else body.just_run(location.address), False

    def _lines(
        self, binary: Binary, mapping: Mapping, addresses: set[int], callees: dict[int, str]
    ) -> dict[int, tuple[Line, ...]]:
        try:
            chains = binary.chains(addresses) if addresses else {}
        except Unreadable as error:
            self.gaps.add(f"{Path(mapping.path).name} has no lines: {error}")
            return {}
        names = readable({link.function for chain in chains.values() for link in chain})
        return {address: _as_lines(chain, names, callees.get(address)) for address, chain in chains.items()}


def _fill_in(bodies: dict[Function, Body], lines: dict[int, tuple[Line, ...]]) -> None:
    """Give each function its sites and its calls."""
    callees = {
        function: [name for name in (*body.calls.values(), *body.tail_calls.values()) if isinstance(name, str)]
        for function, body in bodies.items()
    }
    names = readable({name for own in callees.values() for name in own})
    for function, body in bodies.items():
        sources = [source_of(Location(function, 0, lines.get(site.address, ()))) for site in body.sites]
        function.sites = tuple(replace(site, source=source) for site, source in zip(body.sites, sources, strict=True))
        function.calls = tuple(dict.fromkeys(names[name] for name in callees[function]))
        function.calls += (THROUGH_A_POINTER,) if body.calls_pointers else ()


def _as_lines(chain: Chain, names: dict[str, str], callee: str | None) -> tuple[Line, ...]:
    lines = []
    for link, is_generated in zip(chain, generated_links(chain, callee), strict=True):
        is_users = not is_generated and not NOT_THE_USERS.search(link.file)
        lines.append(Line(names[link.function], _from_here(link.file), link.line, is_users))
    return tuple(lines)


def _as_line(script: ScriptLine) -> Line:
    return Line(short(script.function), _from_here(script.file), script.number, not is_pythons_own(script.file))


def _from_here(file: str) -> str:
    with suppress(FileNotFoundError):  # the program removed the folder
        return file.removeprefix(f"{Path.cwd()}{os.sep}")
    return file


def _name(locations: set[Location]) -> None:
    functions = {each.function for each in locations if not each.function.name}
    whole = demangled(each.symbol for each in functions)
    callees = readable({each.callee for each in locations if each.callee})
    for function in functions:
        function.name = whole.get(function.symbol, function.symbol)
        if function.mapping is GENERATED:
            script = ScriptLine.of_symbol(function.symbol)
            function.name = script.function if script else _NUMBA_TAGS.sub("", function.name)
    for location in locations:
        location.callee = location.callee and callees[location.callee]
        if location.function.mapping is GENERATED and (script := ScriptLine.of_symbol(location.function.symbol)):
            location.lines = (_as_line(script),)
