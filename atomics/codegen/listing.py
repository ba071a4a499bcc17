"""Listings as plain lines, one instruction or label each, split by function."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

Functions = dict[str, list[str]]

_SYMBOL = re.compile(r"[\w.$]+")
_LOCAL_LABEL = re.compile(r"\.L|\.text\.")


def split_functions(text: str) -> Functions:
    """The functions of a compiler's assembly output or of nvdisasm's, without comments and directives."""
    functions: Functions = {}
    lines: list[str] = []
    for line in _with_named_labels(_statements(text)):
        if line.endswith(":") and not _LOCAL_LABEL.match(line[:-1]):
            lines = functions[line[:-1]] = []
        elif line.endswith(":") or not line.startswith("."):
            lines.append(line)
    return {name: body for name, lines in functions.items() if (body := _without_padding(lines))}


def with_callees(functions: Functions, name: str, depth: int | None = None) -> list[str]:
    """A function, followed by each function that it can reach, in so many calls at most, under that one's own label."""
    reached, depths, lines = [name], {name: 0}, []
    for current in reached:
        body = functions[current]
        lines += body if current == name else [f"{current}:", *body]
        for symbol in (
            each for line in body if depths[current] != depth for each in _SYMBOL.findall(line.partition(" ")[2])
        ):
            if symbol in functions and symbol not in depths:
                reached.append(symbol)
                depths[symbol] = depths[current] + 1
    return lines


def _statements(text: str) -> Iterator[str]:
    # "#" starts a comment on x86 but an immediate on AArch64, where no space follows it.
    text = re.sub(r"/\*.*?\*/|//.*|(?:^\s*#|#\s).*", "", text, flags=re.MULTILINE)
    text = re.sub(r"\block\s*;?\s+", "lock ", text)
    for statement in re.split(r"[;\n]", text):
        if words := statement.split():
            yield " ".join(words)


def _with_named_labels(lines: Iterable[str]) -> Iterator[str]:
    """Inline assembly reuses a number as a label: `1b` is the last `1:` before, and `1f` the next."""
    seen: Counter[str] = Counter()
    for line in lines:
        if label := re.match(r"(\d+): ?", line):
            seen[label[1]] += 1
            yield f".L{label[1]}_{seen[label[1]]}:"
            line = line[label.end() :]
        if line:
            yield re.sub(r"(?<=[ ,])(\d+)([bf])$", lambda to: f".L{to[1]}_{seen[to[1]] + (to[2] == 'f')}", line)


def _without_padding(lines: list[str]) -> list[str]:
    used = {symbol for line in lines if not line.endswith(":") for symbol in _SYMBOL.findall(line)}
    kept = [line for line in lines if (line[:-1] in used if line.endswith(":") else not _is_padding(line))]
    # nvdisasm ends each kernel with a branch to itself.
    if len(kept) > 1 and kept[-1] == f"BRA `({kept[-2][:-1]})":
        del kept[-2:]
    return kept


def _is_padding(line: str) -> bool:
    return bool(re.match(r"(?:(?:cs|data16) )*nop|xchg %ax, ?%ax$", line, re.IGNORECASE))
