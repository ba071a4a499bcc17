"""One module for each format of output."""

from collections.abc import Iterable

from atomics.report.blocks import Block, Content
from atomics.report.formats.comment import comment as fitted
from atomics.report.formats.csv import print_csv
from atomics.report.formats.json import print_json
from atomics.report.formats.markdown import markdown as marked_up
from atomics.report.formats.terminal import print_text


def show(content: Content, format: str) -> None:
    """Print it on standard output."""
    if format == "json":
        print_json(content.document())
    elif format == "csv":
        print_csv(*content.rows())
    elif format == "md" and content.comment:
        print(fitted(*content.comment()))
    else:
        print_blocks(content.blocks(), format)


def print_blocks(blocks: Iterable[Block], format: str) -> None:
    if format == "md":
        print("\n\n".join("\n".join(marked_up(block)) for block in blocks))
    else:
        print_text(blocks)
