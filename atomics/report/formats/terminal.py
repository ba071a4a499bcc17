"""Blocks as aligned text."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from atomics.report.blocks import Block, Lines, Listing, Table, printable

# Rich cuts cells to fit its width. A row that the terminal wraps is better than a number cut short.
UNLIMITED_WIDTH = 1_000_000


def print_text(blocks: Iterable[Block]) -> None:
    console = Console(width=UNLIMITED_WIDTH, height=1, markup=False, emoji=False, highlight=False)
    for index, block in enumerate(blocks):
        if index:
            print()
        _print_terminal(console, block)


def _print_terminal(console: Console, block: Block) -> None:
    _print_styled(console, printable(block.title), block.style if isinstance(block, Lines) else "bold")
    lines = []
    if isinstance(block, Table):
        header, *rows = _aligned(block)
        _print_styled(console, header, "bold")
        lines += [("-" if console.options.ascii_only else "─") * cell_len(header), *rows]
    lines += [f"  {printable(line)}" for line in (block.notes if isinstance(block, Table) else block.lines)]
    if isinstance(block, Listing):
        lines += ["", *(f"    {line}" for line in block.code_lines)]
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
