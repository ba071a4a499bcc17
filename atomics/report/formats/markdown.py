"""Blocks as GitHub's Markdown."""

import re

from atomics.report.blocks import Block, Listing, Table, printable

# An underscore inside a word is not emphasis, and ids are full of them.
MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])")
BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+][- ]))")  # of a nested list or a rule
# GitHub finds mentions, issue numbers, links and emoji after it has undone backslashes. A zero-width space stops it.
GITHUB_LINK = re.compile(r"@(?=\w)|#(?=\d)|:(?=//)|\bwww(?=\.)|(?<![\w:]):(?=[\w+-]+:)")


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
        parts += ["", fence + block.language, *block.code_lines, fence]
    return parts


def _escaped(text: str) -> str:
    text = BLOCK_START.sub(r"\g<0>\\", MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text).strip()))
    return GITHUB_LINK.sub(r"\g<0>&#8203;", text)
