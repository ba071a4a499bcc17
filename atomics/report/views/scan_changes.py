"""Two scans: the functions whose sites changed, with those that changed alike together."""

import re

from atomics.analysis.compare import Comparison
from atomics.model import Finding
from atomics.report.blocks import Lines, Section
from atomics.report.grouping import grouped
from atomics.report.units import counted

NOTABLE = re.compile(r"new (?!native)|wider|native is gone")
MOST_CHANGES, MOST_FUNCTIONS = 8, 3


def scan_changes(comparison: Comparison) -> list[Section]:
    groups = grouped((each for each in comparison.findings if each.judged), lambda each: str(each.verdict))
    views = {"slower": _losses, "inconclusive": _others, "faster": _gains}
    return [
        Section(f"{verdict.capitalize()}: {counted(len(groups[verdict]), 'function')}", view(groups[verdict]), True)
        for verdict, view in views.items()
        if verdict in groups
    ]


def _losses(findings: list[Finding]) -> list[Lines]:
    changes = list(grouped(findings, lambda each: "; ".join(each.evidence)).items())
    blocks = []
    for change, own in changes[:MOST_CHANGES]:
        remedy = [f"remedy: {own[0].next_step}"] * bool(own[0].next_step)
        blocks.append(
            Lines(f"Lost a native atomic: {change}", [*_cut([each.id for each in own], MOST_FUNCTIONS), *remedy])
        )
    rest = sum(len(own) for _, own in changes[MOST_CHANGES:])
    return blocks + [Lines(f"{counted(rest, 'more function')} lost one; --all lists them", style="none")] * bool(rest)


def _others(findings: list[Finding]) -> list[Lines]:
    """More natives, as unrolling and inlining give, are only counted. The user's own lines come first."""
    notable = [(line, each.id) for each in findings for line in each.evidence if NOTABLE.match(line)]
    notable.sort(key=lambda pair: (not pair[0].startswith("new") and "wider" not in pair[0], " at /" in pair[0]))
    groups = grouped(notable, lambda pair: re.sub(r"(?<= )/\S*/", "", pair[0]))
    lines = [f"{line}: {own[0][1]}{f' and {len(own) - 1:,} more' * (len(own) > 1)}" for line, own in groups.items()]
    title = f"Other changes, in {counted(len(findings), 'function')}; --all lists each"
    return [Lines(title, _cut(lines, MOST_CHANGES))]


def _gains(findings: list[Finding]) -> list[Lines]:
    return [
        Lines("Gained a native atomic", _cut([f"{each.id}: {each.evidence[0]}" for each in findings], MOST_CHANGES))
    ]


def _cut(lines: list[str], most: int) -> list[str]:
    return lines[:most] + [f"and {len(lines) - most:,} more"] * (len(lines) > most)
