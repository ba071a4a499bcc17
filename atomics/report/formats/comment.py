"""Markdown that fits a pull-request comment, however many cases there are."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from html import escape

from atomics.report.blocks import Block, Lines, Listing, Section, Table
from atomics.report.formats.markdown import markdown

LIMIT = 64_000  # bytes; GitHub takes 65,536 characters, and a job may add a line or two
LONGEST_TEXT = 400  # so that one name or message cannot crowd out the rest
FOLD_AFTER = 16  # entries
MOST_ENTRIES = 2_000  # of one list; more would rarely fit, and are not worth rendering to find out
FOLD_MARKUP = 400  # bytes, with the note on what was left out


def comment(conclusion: Lines, sections: Sequence[Section]) -> str:
    """Short sections are whole. The long ones share the room that is left, so none crowds out another."""
    head, _ = _within([conclusion], LIMIT // 4)
    room = LIMIT - _size(head)
    needs = [_need(section) for section in sections]
    texts = {}
    for done, index in enumerate(sorted(range(len(sections)), key=needs.__getitem__)):
        texts[index] = _section(sections[index], room // (len(sections) - done))
        room -= len(texts[index].encode()) + 2
    return "\n\n".join([*map(_text, head), *(texts[index] for index in range(len(sections)))])


def _need(section: Section) -> int:
    return _size([_part(block, 0, None) for block in _split(section.blocks, MOST_ENTRIES)[0]])


def _section(section: Section, room: int) -> str:
    total = sum(map(_count, section.blocks))
    visible = FOLD_AFTER if section.urgent or total <= FOLD_AFTER else 0
    first, rest = _split(section.blocks, visible)
    first, left_out = _within(first, room - FOLD_MARKUP)
    rest, more_left_out = _within(rest, room - FOLD_MARKUP - _size(first))
    parts = [*map(_text, first)]
    if rest:
        summary = escape(section.summary) + (", continued" if first else "")
        parts += [f"<details><summary>{summary}</summary>", *map(_text, rest), "</details>"]
    if left_out := left_out + more_left_out:
        parts.append(f"{section.summary}. {left_out:,} more lines do not fit a comment; `--format json` has them all.")
    return "\n\n".join(parts)


def _split(blocks: Sequence[Block], count: int) -> tuple[list[Block], list[Block]]:
    """The first `count` entries, and the rest."""
    for index, block in enumerate(blocks):
        if _count(block) > count:
            if not count:
                return list(blocks[:index]), list(blocks[index:])
            return [*blocks[:index], _part(block, 0, count)], [_part(block, count, None), *blocks[index + 1 :]]
        count -= _count(block)
    return list(blocks), []


def _within(blocks: Sequence[Block], room: int) -> tuple[list[Block], int]:
    """As much as fits, and how many entries do not."""
    kept = []
    for index, block in enumerate(blocks):
        part = _part(block, 0, MOST_ENTRIES)
        if (size := _size([part])) > room or _count(block) > MOST_ENTRIES:
            count = _fitting(part, room)
            kept += [_part(block, 0, count)] if count else []
            return kept, sum(map(_count, blocks[index:])) - count
        kept.append(part)
        room -= size
    return kept, 0


def _fitting(block: Block, room: int) -> int:
    counts = range(1, min(_count(block), MOST_ENTRIES) + 1)
    return bisect_right(counts, room, key=lambda count: _size([_part(block, 0, count)]))


def _count(block: Block) -> int:
    if isinstance(block, Table):
        return len(block.rows)
    return len(block.lines) + (len(block.code.splitlines()) if isinstance(block, Listing) else 0)


def _part(block: Block, start: int, end: int | None) -> Block:
    title = _clipped(block.title)
    if isinstance(block, Table):
        return replace(block, title=title, rows=[[*map(_clipped, row)] for row in block.rows[start:end]])
    if isinstance(block, Lines):
        return replace(block, title=title, lines=[*map(_clipped, block.lines[start:end])])
    # The code counts first: a diff with some of its cases says more than all the cases without it.
    code = block.code.splitlines()
    lines = block.lines[max(start - len(code), 0) : None if end is None else max(end - len(code), 0)]
    return replace(block, title=title, lines=[*map(_clipped, lines)], code="\n".join(map(_clipped, code[start:end])))


def _clipped(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"


def _text(block: Block) -> str:
    return "\n".join(markdown(block))


def _size(blocks: Sequence[Block]) -> int:
    return sum(len(_text(block).encode()) + 2 for block in blocks)
