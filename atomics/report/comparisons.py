"""A comparison on standard output: the conclusion first, then what needs attention."""

from collections import Counter
from dataclasses import asdict, fields
from typing import get_args

from atomics.analysis.compare import CANNOT_VOUCH, REGRESSED, Comparison
from atomics.analysis.evidence import Difference
from atomics.analysis.verdicts import DEFAULT_MARGIN
from atomics.model import Finding, Verdict
from atomics.report.grouping import grouped
from atomics.report.output import Block, Lines, Table, print_blocks, print_csv, print_json
from atomics.report.units import ABSENT, counted, duration, factor, figure

FEW = 16  # a verdict that needs no action is listed in full up to this many cases
UNJUDGED: tuple[Verdict, ...] = ("broken", "missing", "added", "incomparable")


def print_comparison(comparison: Comparison, format: str, *, everything: bool = False) -> None:
    """Without `everything`, tables cut long lists of cases that need no action. JSON and CSV never do."""
    if format == "json":
        print_json(_document(comparison))
    elif format == "csv":
        rows = ({**asdict(each), "evidence": "; ".join(each.evidence)} for each in comparison.findings)
        print_csv([field.name for field in fields(Finding)], (list(row.values()) for row in rows))
    else:
        print_blocks(_blocks(comparison, everything), format)


def _document(comparison: Comparison) -> dict[str, object]:
    return {
        "base": comparison.base.name,
        "new": comparison.new.name,
        "exit_code": comparison.exit_code,
        "compared": comparison.compared,
        "findings": [asdict(each) for each in comparison.findings],
        "lost_native": comparison.lost_native,
        "hardware_differs": comparison.hardware_differs,
        "hardware": [asdict(each) for each in comparison.hardware],
        "environment": [asdict(each) for each in comparison.environment],
    }


def _blocks(comparison: Comparison, everything: bool) -> list[Block]:
    by_verdict = grouped(comparison.findings, lambda finding: finding.verdict)
    lost = set(comparison.lost_native)
    blocks: list[Block] = [_conclusion(comparison)]
    if comparison.hardware:
        blocks.append(_changes("The hardware differs, so times may change with no change of code", comparison.hardware))
    if slower := by_verdict.get("slower"):
        blocks += _judged("Slower", slower, everything=True)
    if hidden := [each for each in comparison.findings if each.id in lost and each.verdict != "slower"]:
        blocks += _judged("Lost the native instruction", hidden, everything=True)
    for verdict in ("faster", "inconclusive", "same"):
        findings = [each for each in by_verdict.get(verdict, []) if each.id not in lost]
        if findings and (everything or verdict != "same" or len(findings) <= FEW):
            blocks += _judged(verdict.capitalize(), findings, everything)
    blocks += [_unjudged(verdict, by_verdict[verdict], everything) for verdict in UNJUDGED if verdict in by_verdict]
    if comparison.environment:
        blocks.append(_changes("The environment differs", comparison.environment))
    return blocks


def _conclusion(comparison: Comparison) -> Lines:
    counts = Counter(finding.verdict for finding in comparison.findings)
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in get_args(Verdict) if counts[verdict])
    runs = {"base": comparison.base, "new": comparison.new}
    lines = [f"{side}: {run.name}{' (partial)' if run.partial else ''}" for side, run in runs.items()]
    if any(
        each.ratio is not None and each.low is None and each.verdict != "inconclusive" for each in comparison.findings
    ):
        lines.append("cases with one process a side have no interval: noise and change look alike")
    if any(each.low is not None for each in comparison.findings):
        margin = DEFAULT_MARGIN if comparison.margin is None else comparison.margin
        lines.append(f"margin {margin * 100:g}%; intervals are corrected for the number of cases")
    if comparison.exit_code == REGRESSED:
        return Lines(f"{'Slower' if counts['slower'] else 'A native instruction was lost'}: {tally}", lines, "bold red")
    if comparison.exit_code == CANNOT_VOUCH:
        cause = "Cannot vouch" if comparison.compared else "Cannot vouch, nothing was compared"
        return Lines(f"{cause}: {tally or 'no cases'}", lines, "bold yellow")
    return Lines(f"Nothing was found slower: {tally}", lines, "bold green")


def _judged(title: str, findings: list[Finding], everything: bool) -> list[Table]:
    """The largest changes first, in one table for each explanation: beside the ids it would not fit."""
    ranked = sorted(findings, key=lambda each: max(each.ratio, 1 / each.ratio) if each.ratio else 1, reverse=True)
    shown = ranked if everything else ranked[:FEW]
    tables = [
        Table(
            f"{title}: {explanation}" if explanation else title,
            ["case", "base", "new", "ratio", "interval"],
            [_row(each) for each in group],
            numeric=[1, 2, 3, 4],
        )
        for explanation, group in grouped(shown, _explanation).items()
    ]
    if len(shown) < len(ranked):
        tables[-1].notes.append(f"and {len(ranked) - len(shown):,} smaller changes; --all lists them")
    return tables


def _row(finding: Finding) -> list[str]:
    interval = f"{figure(finding.low)}–{figure(finding.high)}" if finding.low and finding.high else ABSENT
    return [finding.id, duration(finding.base_seconds), duration(finding.new_seconds), factor(finding.ratio), interval]


def _unjudged(verdict: Verdict, findings: list[Finding], everything: bool) -> Lines:
    lines = []
    for explanation, group in grouped(findings, _explanation).items():
        if everything or verdict != "incomparable" or len(group) == 1:
            lines += [f"{each.id}: {explanation}" for each in group]
        else:
            lines.append(f"{counted(len(group), 'case')}: {explanation}")
    return Lines(verdict.capitalize(), lines)


def _explanation(finding: Finding) -> str:
    return "; ".join(filter(None, (*finding.evidence, finding.next_step)))


def _changes(title: str, differences: list[Difference]) -> Lines:
    return Lines(title, [f"{each.key}: {each.base or 'absent'} -> {each.new or 'absent'}" for each in differences])
