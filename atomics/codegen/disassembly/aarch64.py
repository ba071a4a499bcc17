"""AArch64 through Capstone, after NumPy has picked the functions that matter by their opcodes."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from capstone import CS_ARCH_ARM64, CS_MODE_ARM, Cs

from atomics.codegen.binaries.elf import Buffer, Elf
from atomics.codegen.calls import helper
from atomics.codegen.disassembly import Disassembled, Share
from atomics.codegen.disassembly.host import Piece, known_callees, pieces
from atomics.codegen.instructions import Function

# Masks and values: exclusives and compare-and-swap, LSE, LSFE, LSE128, and dmb.
_FLOATS, _PAIRS = (0x3F200C00, 0x3C200000), (0xFF200C00, 0x19200000)
_CLASSES = ((0x3F000000, 0x08000000), (0x3F200C00, 0x38200000), _FLOATS, _PAIRS, (0xFFFFF0FF, 0xD50330BF))
_BRANCH = 0x7C000000, 0x14000000  # b and bl
# Each of the compiler's helpers begins with adrp x16, ldrb w16 and cbz w16, perhaps behind a landing pad.
_HELPER_START = ((0x9F00001F, 0x90000010), (0xFFC003FF, 0x39400210), (0xFF00001F, 0x34000010))
_LANDING_PAD = 0xD503245F
_HELPER_ORDERS = {"": "relax", "a": "acq", "l": "rel", "al": "acq_rel"}


def functions_of(files: Sequence[Elf], arch: str, share: Share) -> Disassembled:
    for number, file in enumerate(files):
        callees = dict(_stripped_helpers(file)) | known_callees(file, stubs)
        helpers = np.array([address for address, name in callees.items() if helper(name)], np.uint64).astype(np.int64)
        marked: dict[int, Any] = {}
        for piece in pieces(file, share):
            section = piece.section
            if section.number not in marked:
                marked = {section.number: _marked(file.content(section), section.address, helpers, piece)}
            start = (piece.address - section.address) // 4
            if share.only is not None or marked[section.number][start : start + len(piece.code) // 4].any():
                addresses = range(piece.address, piece.address + len(piece.code) // 4 * 4, 4)
                texts = [
                    _named(*pair, piece, callees)
                    for pair in zip(_texts(piece.code, piece.address), addresses, strict=True)
                ]
                yield number, Function(texts, addresses, {}, piece.name or callees.get(piece.address, ""), section.name)


def _marked(code: Buffer, address: int, helpers: Any, piece: Piece) -> Any:
    words = _words(code)
    marked = np.logical_or.reduce([_are(words, each) for each in _CLASSES])
    branches = np.flatnonzero(_are(words, _BRANCH))
    offsets = (words[branches] << 6).view(np.int32).astype(np.int64) >> 4
    marked[branches[np.isin(address % 2**63 + 4 * branches + offsets, helpers)]] = True
    marked[[place // 4 for place, name in piece.relocated.items() if place < 4 * len(words) and helper(name)]] = True
    return marked


def _named(text: str, address: int, piece: Piece, callees: dict[int, str]) -> str:
    if not (branch := re.fullmatch(r"(bl?|b\.\w+|[ct]bn?z .*,) #(\w+)", text)):
        return text
    target = int(branch[2], 0)
    name = (piece.relocated[address] or "elsewhere") if address in piece.relocated else callees.get(target)
    return f"{branch[1]} {name or hex(target)}"


def _texts(code: Buffer, address: int) -> list[str]:
    words = _words(code)
    decoded = _disassembler().disasm_lite(words.tobytes(), address)
    texts = [f"{mnemonic} {operands}".strip() for _, _, mnemonic, operands in decoded]
    for index in np.flatnonzero(_are(words, _FLOATS) | _are(words, _PAIRS)):
        texts[index] = _newer_than_capstone(int(words[index])) or texts[index]
    return texts


def _newer_than_capstone(word: int) -> str | None:
    operation, order = word >> 12 & 15, "a" * (word >> 23 & 1) + "l" * (word >> 22 & 1)
    source, base, result = word >> 16 & 31, "sp" if word >> 5 & 31 == 31 else f"x{word >> 5 & 31}", word & 31
    if word & _PAIRS[0] == _PAIRS[1]:
        name = {1: "ldclrp", 3: "ldsetp", 8: "swpp"}.get(operation)
        return name and f"{name}{order} x{result}, x{source}, [{base}]"
    name, kind = {0: "add", 4: "max", 5: "min", 6: "maxnm", 7: "minnm"}.get(operation & 7), "hhsd"[word >> 30]
    mnemonic = f"{'f' if word >> 30 else 'bf'}{name}{order} {kind}{source}"
    return name and (f"st{mnemonic}, [{base}]" if operation & 8 else f"ld{mnemonic}, {kind}{result}, [{base}]")


def _stripped_helpers(file: Elf) -> Iterator[tuple[int, str]]:
    """They are linked into each binary and lose their names with the rest, so they are known by their code."""
    for section in (each for each in file.sections if each.is_code and each.size > 16 and not file.is_object):
        words = _words(file.content(section))
        starts = [_are(words[n : len(words) - 3 + n], each) for n, each in enumerate(_HELPER_START)]
        for index in np.flatnonzero(np.logical_and.reduce(starts)).tolist():
            (text,) = _texts(words[index + 3 : index + 4].tobytes(), 0)
            if found := re.match(r"(cas|swp|ldadd|ldclr|ldset|ldeor)(p?)(a?l?)([bh]?) ([wx])", text):
                size = 16 if found[2] else {"b": 1, "h": 2, "w": 4, "x": 8}[found[4] or found[5]]
                start = index - bool(index and words[index - 1] == _LANDING_PAD)
                yield section.address + 4 * start, f"__aarch64_{found[1]}{size}_{_HELPER_ORDERS[found[3]]}"


def stubs(code: bytes, address: int) -> Iterator[tuple[int, int]]:
    texts = _texts(code, address)
    for index in range(len(texts) - 1):
        stub = re.fullmatch(r"adrp x16, #(\w+) ldr x17, \[x16(?:, #(\w+))?\]", " ".join(texts[index : index + 2]))
        if stub:
            start = index - bool(index and texts[index - 1].startswith("bti"))
            yield address + 4 * start, int(stub[1], 0) + int(stub[2] or "0", 0)


def _words(code: Buffer) -> Any:
    return np.frombuffer(code, "<u4", len(code) // 4)


def _are(words: Any, pattern: tuple[int, int]) -> Any:
    return words & pattern[0] == pattern[1]


@cache
def _disassembler() -> Any:
    disassembler = Cs(CS_ARCH_ARM64, CS_MODE_ARM)
    disassembler.skipdata = True
    return disassembler
