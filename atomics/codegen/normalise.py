"""Listings without what differs between two builds of the same code: names and addresses.

A register becomes its kind and width. Opcodes, their suffixes, immediates and where each branch goes all stay.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

ADDRESS = "<address>"
LABEL = re.compile(r"<label \d+>")

_SYMBOL = re.compile(r"(?<![%\w.])(?:[A-Za-z_.]|(?<=\()\$)[\w.$]*(?:@\w+)?")
_CLONE = re.compile(r"@\w+$|\.plt$|\.(?:isra|constprop|part|llvm|lto_priv)\.\d+")
_MANGLED_PART = re.compile(r"L[a-z]n?\d+E|[ST][0-9A-Z]*_|(B?)(\d{1,9})|.")
_NUMBER = re.compile(r"(?<![\w.%])0x[0-9a-f]{1,32}\b")

_X86_WIDTHS = {
    64: r"r[abcd]x|r[sd]i|rbp|r\d+",
    32: r"e[abcd]x|e[sd]i|ebp|r\d+d",
    16: r"[abcd]x|[sd]i|bp|r\d+w",
    8: r"[abcd][lh]|[sd]il|bpl|r\d+b",
}
_X86_REGISTER = re.compile("%(?:" + "|".join(f"(?P<r{bits}>{names})" for bits, names in _X86_WIDTHS.items()) + r")\b")
_X86_SUFFIXES = {"b": 8, "w": 16, "l": 32, "q": 64}
_X86_SIZED = re.compile(
    r"(mov|movabs|lea|add|adc|sub|sbb|and|x?or|not|neg|inc|dec|cmp|test|i?mul|i?div|s[ah][lr]|ro[lr]|push|pop|xchg|xadd"
    r"|cmpxchg|bt[crs]?|bs[fr]|bswap|popcnt|[lt]zcnt|cmov(?:n?[abgl]e?|n?[ceopsz]))([bwlq])"
)
_X86_SYNONYMS = {"retq": "ret", "callq": "call", "jmpq": "jmp", "sal": "shl"}
_X86_PREFIXED = re.compile(r"((?:(?:lock|rep\w*|notrack) )*)(\S*) ?(.*)")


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
    return tuple(map(Line, _READERS.get(isa, list)(named), written))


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


def _decimal(text: str) -> str:
    return _NUMBER.sub(lambda number: str(int(number[0], 16)), text)


def _x86(lines: list[str]) -> list[str]:
    return [_x86_line(line) for line in lines]


def _x86_line(line: str) -> str:
    """A compiler writes `addq $-1, %rax` where objdump writes `add $0xffffffffffffffff,%rax`."""
    prefixes, opcode, operands = _X86_PREFIXED.findall(line)[0]
    operands = _decimal(operands).replace(", ", ",").replace(",1)", ")")
    operands = re.sub(r"[^,*]*\(%rip\)", ADDRESS, operands)
    operands = re.sub(r"-?\d+(?=\(%rsp)|(?<![\w.])0(?=\()", "", operands)
    operands = _X86_REGISTER.sub(lambda register: f"%{register.lastgroup}", operands)
    operands = re.sub(r"%([xyz]mm|k)\d+", r"%\1", operands)
    widths = [int(bits) for bits in re.findall(r"%r(\d+)", re.sub(r"\(.*?\)", "", operands).replace("%rsp", "%r64"))]
    if sized := _X86_SIZED.fullmatch(opcode):
        bits = _X86_SUFFIXES[sized[2]]
        opcode = sized[1] if bits in widths else opcode
        widths.append(bits)
    if widths:
        operands = re.sub(r"\$(-?\d{1,20})\b", lambda number: f"${int(number[1]) % 2 ** widths[-1]}", operands)
    return f"{prefixes}{_X86_SYNONYMS.get(opcode, opcode)} {operands}".strip()


def _aarch64(lines: list[str]) -> list[str]:
    normal = []
    pages: set[str] = set()  # registers that hold the page of an address, whose low bits come as an immediate
    for line in lines:
        opcode, _, operands = line.partition(" ")
        operands = _decimal(operands.replace("#", "")).replace(", ", ",")
        operands = re.sub(r"\b\d+\.\d+e[-+]\d+", lambda number: str(float(number[0])), operands)
        first = operands.partition(",")[0]
        low = re.search(r"\b(x\d+),(\d+|:\w+:[^\]]+)\]?$", operands)
        if opcode in ("adrp", "adr"):
            operands = f"{first},{ADDRESS}"
        elif low and (low[2].startswith(":") or (low[1] in pages and opcode.startswith(("add", "ld", "st")))):
            operands = operands[: low.start(2)] + ADDRESS + operands[low.end(2) :]
        if opcode == "adrp":
            pages.add(first)
        elif not opcode.startswith(("st", "cmp", "cb", "tb")):
            pages.discard(first.replace("w", "x"))
        operands = re.sub(r"\[sp,-?\d+\]", "[sp]", operands)
        if opcode not in ("b", "bl"):
            operands = re.sub(r"(?<![\w.])([xwbhsdqvzp])\d+\b", r"\1", operands)
        normal.append(f"{opcode.replace('b.', 'b')} {operands}".strip())
    return normal


def _sass(lines: list[str]) -> list[str]:
    normal: list[str] = []
    return_address = None  # a call's is the last small constant moved into a register before it
    for line in lines:
        line = re.sub(r"(?<![\w.])(U?R|U?P|S?B)\d+\b", r"\1", line.replace(".reuse", ""))
        line = re.sub(r"\b(c\[0x\w+\])\[(U?R\+)?0x\w+\]", rf"\1[\2{ADDRESS}]", line)
        line = re.sub(r"32@(lo|hi)\(.*\)", ADDRESS, line)
        if re.search(r"\b(?:LDL|STL)\b", line):
            line = re.sub(r"\+0x\w+\]", "]", line)
        elif line.startswith("RET"):
            line = re.sub(r" `\(.*\)", "", line)  # the kernel's own name
        elif re.fullmatch(r"MOV R, 0x[0-9a-f]{1,4}0", line):
            return_address = len(normal)
        elif "CALL.REL" in line and return_address is not None:
            normal[return_address] = f"MOV R, {ADDRESS}"
        if line.endswith(":") or re.search(r"\b(?:CALL|BRA)\b", line):
            return_address = None
        normal.append(line)
    return normal


_READERS: dict[str, Callable[[list[str]], list[str]]] = {"x86_64": _x86, "aarch64": _aarch64, "sass": _sass}
