"""What reading x86-64 and AArch64 shares: where the functions lie, and whom their calls reach."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from atomics.codegen.binaries.elf import Buffer, Elf, Section
from atomics.codegen.calls import converted_format, helper, never_returns
from atomics.codegen.disassembly import Share

Stubs = Callable[[bytes, int], Iterable[tuple[int, int]]]  # of a linkage table: each entry, and the slot it jumps by


class Piece(NamedTuple):
    """One function's bytes. Its name is empty if it was stripped."""

    name: str
    section: Section
    address: int
    code: Buffer
    relocated: dict[int, str]  # in an object: the symbol that will be written at each place of its section


class _Layout(NamedTuple):
    """Where the functions of one section lie."""

    section: Section
    edges: list[int]  # each one's start, and then the section's end


# A trace asks for the functions of one file a few at a time, so what takes reading all of it is kept while it is open.
_LAYOUTS: WeakKeyDictionary[Elf, list[_Layout]] = WeakKeyDictionary()
_CALLEES: WeakKeyDictionary[Elf, dict[object, dict[int, str]]] = WeakKeyDictionary()


def every_function(file: Elf) -> dict[int, str]:
    """Their names by address. A stripped one's is empty."""
    found: dict[int, str] = {}
    for section, edges in _layouts(file):
        names = file.function_names(section)
        found |= {start: names.get(start, "") for start in edges[:-1]}
    return found


def pieces(file: Elf, share: Share) -> Iterator[Piece]:
    earlier = 0
    for section, edges in _layouts(file):
        numbers: Sequence[int] = range((share.number - 1 - earlier) % share.of, len(edges) - 1, share.of)
        earlier += len(edges) - 1
        if share.only is not None:
            places = ((bisect_left(edges, start), start) for start in share.only if isinstance(start, int))
            numbers = sorted(number for number, start in places if number in numbers and edges[number] == start)
        if not numbers:
            continue
        code, relocated = file.content(section), dict(file.relocations(section)) if file.is_object else {}
        for start, end in (edges[number : number + 2] for number in numbers):
            name = file.function_names(section).get(start, "")
            yield Piece(name, section, start, code[start - section.address : end - section.address], relocated)


def _layouts(file: Elf) -> list[_Layout]:
    if file not in _LAYOUTS:
        unwound = sorted(file.unwound_starts())
        sections = (each for each in file.sections if each.is_code and ".plt" not in each.name)
        _LAYOUTS[file] = [_layout(section, file.function_names(section), unwound) for section in sections]
    return _LAYOUTS[file]


def _layout(section: Section, named: Iterable[int], unwound: list[int]) -> _Layout:
    start, end = section.address, section.address + section.size
    edges = {start, end, *unwound[bisect_left(unwound, start) : bisect_left(unwound, end)]}
    return _Layout(section, sorted(edges.union(each for each in named if start <= each < end)))


def _bears_on_sites(name: str) -> bool:
    return name.startswith(("__", "GOMP", "_ZN6Kokkos", "_ZSt", "_Unw", "abort", "exit")) and bool(
        helper(name) or never_returns(name) or converted_format(name)
    )


def known_callees(file: Elf, stubs: Stubs, matters: Callable[[str], bool] = _bears_on_sites) -> dict[int, str]:
    """The functions that matter, by each address that a call of them can name.

    By default they are the atomic helpers and the functions that never return.
    """
    if file.is_object:
        return {}
    by_question = _CALLEES.setdefault(file, {})
    if matters not in by_question:
        by_question[matters] = _callees(file, stubs, matters)
    return by_question[matters]


def _callees(file: Elf, stubs: Stubs, matters: Callable[[str], bool]) -> dict[int, str]:
    known = {slot: name for slot, name in file.relocations() if matters(name)}
    for section in (each for each in file.sections if each.is_code):
        known |= {address: name for address, name in file.function_names(section).items() if matters(name)}
        if ".plt" in section.name:
            entries = stubs(bytes(file.content(section)), section.address)
            known |= {entry: known[slot] for entry, slot in entries if slot in known}
    return known
