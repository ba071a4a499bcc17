"""What reading x86-64 and AArch64 shares: where the functions lie, and whom their calls reach."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from atomics.codegen.binaries.elf import Buffer, Elf, Section
from atomics.codegen.calls import helper, never_returns
from atomics.codegen.disassembly import Share

Stubs = Callable[[bytes, int], Iterable[tuple[int, int]]]  # of a linkage table: each entry, and the slot it jumps by


class Piece(NamedTuple):
    """One function's bytes. Its name is empty if it was stripped."""

    name: str
    section: Section
    address: int
    code: Buffer
    relocated: dict[int, str]  # in an object: the symbol that will be written at each place of its section


def pieces(file: Elf, share: Share) -> Iterator[Piece]:
    unwound = sorted(file.unwound_starts())
    count = 0
    for section in (each for each in file.sections if each.is_code and ".plt" not in each.name):
        code, start, end = file.content(section), section.address, section.address + section.size
        names = {symbol.address: symbol.name for symbol in file.functions(section) if start <= symbol.address < end}
        relocated = dict(file.relocations(section)) if file.is_object else {}
        starts = {start, end, *names, *unwound[bisect_left(unwound, start) : bisect_left(unwound, end)]}
        for first, last in pairwise(sorted(starts)):
            if (count := count + 1) % share.of == share.number and (share.only is None or first in share.only):
                yield Piece(names.get(first, ""), section, first, code[first - start : last - start], relocated)


def _bears_on_sites(name: str) -> bool:
    return name.startswith(("__", "GOMP", "_ZN6Kokkos", "_ZSt", "_Unw", "abort", "exit")) and bool(
        helper(name) or never_returns(name)
    )


def known_callees(file: Elf, stubs: Stubs, matters: Callable[[str], bool] = _bears_on_sites) -> dict[int, str]:
    """By default the helpers and the functions that never return, by each address that a call of them can name."""
    if file.is_object:
        return {}
    known = {slot: name for slot, name in file.relocations() if matters(name)}
    for section in (each for each in file.sections if each.is_code):
        known |= {symbol.address: symbol.name for symbol in file.functions(section) if matters(symbol.name)}
        if ".plt" in section.name:
            entries = stubs(bytes(file.content(section)), section.address)
            known |= {entry: known[slot] for entry, slot in entries if slot in known}
    return known
