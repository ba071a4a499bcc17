"""Tables and lines on standard output, in each format. Whatever came from a file stays text."""

import csv
import json
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from atomics.model import Value
from atomics.store.format import strict

# Rich cuts cells to fit its width. A row that the terminal wraps is better than a number cut short.
UNLIMITED_WIDTH = 1_000_000
# An underscore inside a word is not emphasis, and ids are full of them.
MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])")
BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+][- ]))")  # of a nested list or a rule
# GitHub finds mentions, issue numbers, links and emoji after it has undone backslashes. A zero-width space stops it.
GITHUB_LINK = re.compile(r"@(?=\w)|#(?=\d)|:(?=//)|\bwww(?=\.)|(?<![\w:]):(?=[\w+-]+:)")
FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    numeric: Collection[int] = ()  # the columns to align right
    notes: list[str] = field(default_factory=list)


@dataclass
class Lines:
    title: str
    lines: list[str] = field(default_factory=list)
    style: str = "bold"  # of the title, in a terminal


@dataclass
class Listing:
    title: str
    lines: list[str]
    code: str
    language: str = ""  # for highlighting in Markdown


Block = Table | Lines | Listing


def printable(text: str) -> str:
    """One line with no control character, so that a name cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def print_blocks(blocks: Iterable[Block], format: str) -> None:
    console = Console(width=UNLIMITED_WIDTH, height=1, markup=False, emoji=False, highlight=False)
    for index, block in enumerate(blocks):
        if index:
            print()
        if format == "md":
            print("\n".join(markdown(block)))
        else:
            _print_terminal(console, block)


def print_json(document: object) -> None:
    print(json.dumps(strict(document), indent=2, allow_nan=False))


def print_csv(headers: Sequence[str], rows: Iterable[Sequence[Value]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([_csv_cell(cell) for cell in row] for row in (headers, *rows))


def _csv_cell(cell: Value) -> Value:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def _print_terminal(console: Console, block: Block) -> None:
    _print_styled(console, printable(block.title), block.style if isinstance(block, Lines) else "bold")
    lines = []
    if isinstance(block, Table):
        header, *rows = _aligned(block)
        _print_styled(console, header, "bold")
        lines += [("-" if console.options.ascii_only else "─") * cell_len(header), *rows]
    lines += [f"  {printable(line)}" for line in (block.notes if isinstance(block, Table) else block.lines)]
    if isinstance(block, Listing):
        lines += ["", *(f"    {line}" for line in _code_lines(block))]
    if lines:
        print("\n".join(lines))


def _print_styled(console: Console, text: str, style: str) -> None:
    if console.is_terminal:
        console.print(Text(text, style))
    else:
        print(text)


def _aligned(table: Table) -> list[str]:
    """Padded here because rich's tables take seconds over thousands of rows."""
    columns = []
    for index, header in enumerate(table.headers):
        cells = [printable(header), *(printable(row[index]) if index < len(row) else "" for row in table.rows)]
        widths = [cell_len(cell) for cell in cells]
        widest = max(widths)
        pad = str.rjust if index in table.numeric else str.ljust
        columns.append([pad(cell, len(cell) + widest - width) for cell, width in zip(cells, widths, strict=True)])
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def markdown(block: Block) -> list[str]:
    parts = [f"**{_escaped(block.title)}**"]
    if isinstance(block, Table):
        rule = ["---:" if index in block.numeric else "---" for index in range(len(block.headers))]
        header, *rows = ([_escaped(cell) for cell in row] for row in (block.headers, *block.rows))
        parts += ["", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))]
    if lines := block.notes if isinstance(block, Table) else block.lines:
        parts += ["", *(f"- {_escaped(line)}" for line in lines)]
    if isinstance(block, Listing):
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", block.code))])
        parts += ["", fence + block.language, *_code_lines(block), fence]
    return parts


def _escaped(text: str) -> str:
    text = BLOCK_START.sub(r"\g<0>\\", MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text).strip()))
    return GITHUB_LINK.sub(r"\g<0>&#8203;", text)


def _code_lines(listing: Listing) -> list[str]:
    return [printable(line.expandtabs()) for line in listing.code.splitlines()]
