"""A comparison on standard output: the conclusion first, then what needs attention."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, get_args

from atomics.analysis.compare import CANNOT_VOUCH, REGRESSED, Comparison
from atomics.analysis.evidence import Difference
from atomics.model import Finding, Run, Value, Verdict
from atomics.report.blocks import Block, Content, Lines, Listing, Rows, Section, Table
from atomics.report.formats import show
from atomics.report.grouping import grouped
from atomics.report.units import ABSENT, counted, duration, factor, figure
from atomics.report.views.diffs import distinct_diffs

FEW = 16  # a verdict that needs no action is listed in full up to this many cases
WIDEST = 1e6  # high over low; two processes can give intervals of a hundred digits
UNJUDGED: tuple[Verdict, ...] = ("broken", "missing", "added", "incomparable")
HEADERS = ("case", "base", "new", "ratio", "interval")


def print_comparison(comparison: Comparison, format: str, *, everything: bool = False, diff: bool = False) -> None:
    """Without `everything`, tables cut long lists of judged cases that need no action. JSON and CSV never do."""

    def parts() -> tuple[Lines, list[Section]]:
        return conclusion(comparison), _sections(comparison, everything, diff)

    def blocks() -> list[Block]:
        head, sections = parts()
        return [head, *(block for section in sections for block in section.blocks)]

    show(Content(blocks, lambda: _document(comparison, diff), lambda: finding_rows(comparison, diff), parts), format)


def conclusion(comparison: Comparison) -> Lines:
    """The headline, and how the runs were judged."""
    counts = Counter(finding.verdict for finding in comparison.findings)
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in get_args(Verdict) if counts[verdict])
    runs = {"base": comparison.base, "new": comparison.new}
    lines = [f"{side}: {run.name}{' (partial)' if run.partial else ''}" for side, run in runs.items()]
    lines += comparison.notes
    if comparison.exit_code == REGRESSED:
        return Lines(f"{'Slower' if counts['slower'] else 'A native instruction was lost'}: {tally}", lines, "bold red")
    if comparison.exit_code == CANNOT_VOUCH:
        cause = "Cannot vouch" if comparison.compared else "Cannot vouch, nothing was compared"
        return Lines(f"{cause}: {tally or 'no cases'}", lines, "bold yellow")
    return Lines(f"Nothing was found slower: {tally}", lines, "bold green")


def notable_blocks(comparison: Comparison) -> list[Block]:
    """What needs action, then what got faster, then the instruction diffs: for output that lists the rest itself."""
    sections = [each for each in _verdict_sections(comparison, everything=True) if each.urgent]
    lost = set(comparison.lost_native)
    if faster := [each for each in comparison.findings if each.verdict == "faster" and each.id not in lost]:
        sections.append(_judged("Faster", faster, everything=True))
    if all(any(each.code for each in run.measurements) for run in (comparison.base, comparison.new)):
        sections.append(_diffs(comparison))
    return [block for section in sections for block in section.blocks]


def explanation(finding: Finding) -> str:
    return "; ".join(filter(None, (*finding.evidence, finding.next_step)))


def figures(finding: Finding) -> dict[str, str]:
    """The cells that a finding fills, by header."""
    interval = f"{figure(finding.low)}–{figure(finding.high)}" if finding.low and finding.high else ABSENT
    if finding.low and finding.high and finding.high > WIDEST * finding.low:
        interval = "too wide"
    cells = duration(finding.base_seconds), duration(finding.new_seconds), factor(finding.ratio), interval
    return {header: cell for header, cell in zip(HEADERS[1:], cells, strict=True) if cell != ABSENT}


def commit_of(run: Run) -> str | None:
    return run.commit.id + ("-dirty" if run.commit.dirty else "") if run.commit else None


def _document(comparison: Comparison, diff: bool) -> dict[str, Any]:
    names = "exit_code", "compared", "notes", "lost_native", "hardware_differs"
    document = {"base": comparison.base.name, "new": comparison.new.name} | {n: getattr(comparison, n) for n in names}
    document |= {name: [*map(vars, getattr(comparison, name))] for name in ("findings", "hardware", "environment")}
    if diff:
        document["diffs"] = [{"cases": cases, "diff": text} for text, cases in distinct_diffs(comparison).items()]
    return document


def finding_rows(comparison: Comparison, diff: bool = False) -> Rows:
    """Each row names its runs, so that files can be concatenated."""
    if diff:
        print("atomics: CSV has no place for the instruction diffs; the other formats do", file=sys.stderr)
    base, new, lost = comparison.base, comparison.new, set(comparison.lost_native)
    shared: dict[str, Value] = {"unit": "s", "base_run": base.name, "new_run": new.name}
    shared |= {"base_commit": commit_of(base), "new_commit": commit_of(new)}
    headers = [*(field.name for field in fields(Finding)), "lost_native", *shared]
    rows: Iterable[dict[str, Value]] = (
        {**vars(each), **shared, "evidence": "; ".join(each.evidence), "lost_native": each.id in lost}
        for each in comparison.findings
    )
    return headers, ([row[header] for header in headers] for row in rows)


def _sections(comparison: Comparison, everything: bool, diff: bool) -> list[Section]:
    sections = _verdict_sections(comparison, everything)
    if comparison.hardware:
        title = "The hardware differs, so times may change with no change of code"
        sections.insert(0, _changes(title, comparison.hardware))
    if comparison.environment:
        sections.append(_changes("The environment differs", comparison.environment))
    if diff:
        sections.append(_diffs(comparison))
    return sections


def _verdict_sections(comparison: Comparison, everything: bool) -> list[Section]:
    lost = set(comparison.lost_native)
    groups = grouped(
        comparison.findings, lambda each: "lost" if each.id in lost and each.verdict != "slower" else each.verdict
    )
    sections = []
    for key, title in (("slower", "Slower"), ("lost", "Lost the native instruction")):
        if key in groups:
            sections.append(_judged(title, groups[key], everything=True, urgent=True))
    for verdict in ("faster", "inconclusive", "same"):
        if verdict in groups and (everything or verdict != "same" or len(groups[verdict]) <= FEW):
            sections.append(_judged(verdict.capitalize(), groups[verdict], everything))
    return sections + [_unjudged(verdict, groups[verdict]) for verdict in UNJUDGED if verdict in groups]


def _judged(title: str, findings: list[Finding], everything: bool, urgent: bool = False) -> Section:
    """The largest changes first, in one table for each explanation: beside the ids it would not fit."""
    ranked = sorted(findings, key=lambda each: max(each.ratio, 1 / each.ratio) if each.ratio else 1, reverse=True)
    shown = ranked if everything else ranked[:FEW]
    blocks = [_table(_titled(title, why), group) for why, group in grouped(shown, explanation).items()]
    if len(shown) < len(ranked):
        blocks.append(Lines(f"and {len(ranked) - len(shown):,} more {title.lower()}; --all lists them", style="none"))
    return Section(f"{title}: {counted(len(findings), 'case')}", blocks, urgent)


def _table(title: str, findings: list[Finding]) -> Block:
    """Without the columns that no case fills: an audit has no times."""
    rows = [{"case": each.id, **figures(each)} for each in findings]
    headers = [header for header in HEADERS if any(header in row for row in rows)]
    if len(headers) == 1:
        return Lines(title, [each.id for each in findings])
    return Table(
        title, headers, [[row.get(header, ABSENT) for header in headers] for row in rows], range(1, len(headers))
    )


def _unjudged(verdict: Verdict, findings: list[Finding]) -> Section:
    title = verdict.capitalize()
    groups = grouped(findings, explanation)
    blocks = [Lines(_titled(title, why), [each.id for each in group]) for why, group in groups.items()]
    return Section(f"{title}: {counted(len(findings), 'case')}", blocks, urgent=verdict in ("broken", "missing"))


def _titled(title: str, why: str) -> str:
    return f"{title}: {why}" if why else title


def _changes(title: str, differences: list[Difference]) -> Section:
    lines = [f"{each.key}: {each.base or 'absent'} -> {each.new or 'absent'}" for each in differences]
    return Section(title, [Lines(title, lines)])


def _diffs(comparison: Comparison) -> Section:
    blocks: list[Block] = [
        Listing(f"The instructions changed in {counted(len(cases), 'case')}", cases, text, "diff")
        for text, cases in distinct_diffs(comparison).items()
    ]
    nothing = Lines("No instruction changed in the code that could be read on both sides")
    return Section(counted(len(blocks), "instruction diff"), blocks or [nothing])
