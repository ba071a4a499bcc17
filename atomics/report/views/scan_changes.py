"""Two scans: the functions whose sites changed, with those that changed alike together."""

from atomics.analysis.compare import Comparison
from atomics.report.blocks import Lines, Section
from atomics.report.grouping import grouped
from atomics.report.units import counted

TITLES = {"slower": "Lost a native atomic", "inconclusive": "Other changes", "faster": "Gained a native atomic"}
MOST_CHANGES, MOST_FUNCTIONS = 8, 3


def scan_changes(comparison: Comparison) -> list[Section]:
    sections = []
    for verdict, title in TITLES.items():
        findings = [each for each in comparison.findings if each.verdict == verdict and each.judged]
        # New fences, locks and wider scopes come before what only went away.
        changes = sorted(
            grouped(findings, lambda each: "; ".join(each.evidence)).items(), key=lambda c: not _adds(c[0])
        )
        blocks = []
        for change, own in changes[:MOST_CHANGES]:
            more = [f"and {counted(len(own) - MOST_FUNCTIONS, 'more function')}"] * (len(own) > MOST_FUNCTIONS)
            remedy = [f"remedy: {own[0].next_step}"] * bool(own[0].next_step)
            blocks.append(Lines(f"{title}: {change}", [*(each.id for each in own[:MOST_FUNCTIONS]), *more, *remedy]))
        if rest := sum(len(own) for _, own in changes[MOST_CHANGES:]):
            blocks.append(Lines(f"{title}: in {counted(rest, 'more function')}; --all lists them", style="none"))
        sections += [Section(f"{title}: {counted(len(findings), 'function')}", blocks, urgent=True)] * bool(blocks)
    return sections


def _adds(change: str) -> bool:
    return any(words in change for words in ("new fence", "new lock", "new cas", "new library", "wider"))
