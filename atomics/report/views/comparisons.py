"""A comparison on standard output: the conclusion first, then what needs attention."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import fields
from statistics import median
from typing import Any, get_args

from atomics.analysis.compare import CANNOT_VOUCH, PASSED, REGRESSED, Comparison
from atomics.analysis.compare.traces import explained_share
from atomics.analysis.evidence import Difference
from atomics.analysis.leads import changed_options, like_studies
from atomics.analysis.margins import LARGE
from atomics.model import KOKKOS_CONFIGURATION, Finding, Run, RunKind, Value, Verdict
from atomics.model.parts import FAILURES
from atomics.report.blocks import Block, Content, Lines, Listing, Rows, Section, Table
from atomics.report.formats import show
from atomics.report.grouping import grouped
from atomics.report.units import ABSENT, counted, duration, factor, figure
from atomics.report.views.audit_changes import audit_changes
from atomics.report.views.diffs import distinct_diffs
from atomics.report.views.scan_changes import scan_changes
from atomics.report.views.trace_changes import LIBRARY, trace_changes, trace_conclusion

FEW = 16  # a verdict that needs no action is listed in full up to this many cases
ROWS_OF_NO_ACTION, TABLE_LINES, MOST_REASONS = 6, 2, 2  # so that an unchanged comparison fits on one screen
WIDEST = 1e6  # high over low; two processes can give intervals of a hundred digits
UNJUDGED: tuple[Verdict, ...] = ("broken", "missing", "added", "incomparable")
URGENT = {
    "unsafe": "No longer atomic",
    "slower": "Slower",
    "lost": "Lost the native instruction",
    "suspect": "Cannot vouch for",
}
# For the kinds of run whose changes are not a list of times.
CHANGE_VIEWS: dict[RunKind, Callable[[Comparison], list[Section]]] = {
    "audit": audit_changes,
    "scan": scan_changes,
    "trace": trace_changes,
}
LATER_FIELDS = [
    "judged",
    "could_hide",
    "suspect",
    "added_seconds",
]  # they follow the columns that scripts may know by position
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
    if comparison.new.kind == "trace":
        return trace_conclusion(comparison)
    findings, judged = comparison.findings, comparison.compared
    counts = Counter(finding.verdict for finding in findings)
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in get_args(Verdict) if counts[verdict])
    tally = ", ".join(filter(None, (tally, f"{comparison.unchanged:,} unchanged" * bool(comparison.unchanged))))
    unjudged = len(findings) + comparison.unchanged - judged
    tally += f" ({judged:,} judged, {unjudged:,} not judged)" if judged and unjudged else ""
    runs = {"base": comparison.base, "new": comparison.new}
    lines = [f"{side}: {run.name}{' (partial)' if run.partial else ''}" for side, run in runs.items()]
    if suspects := sum(each.suspect for each in findings):
        what = (
            f"got {LARGE:g}x slower or more with only an excuse" if comparison.new.is_timed else "can no longer be read"
        )
        lines.append(f"{counted(suspects, 'case')} {what}")
    if comparison.exit_code == PASSED and (worst := comparison.could_hide):
        middle = median(each.could_hide for each in findings if each.could_hide)
        typical = f"; half of them {_bound(middle)}" if _bound(middle) != _bound(worst.could_hide or 0) else ""
        lines.append(f"the inconclusive cases could hide a slowdown of {_bound(worst.could_hide or 0)}{typical}")
    lines += comparison.notes
    options = [f"{name} was turned {state}" for name, state in changed_options(comparison).items()]
    if options:
        tally += f"; in Kokkos' configuration, {options[0]}{f', and {len(options) - 1} more' * (len(options) > 1)}"
    lines[:0] = [f"see `atomics study {study.name}`: {study.title}" for study in like_studies(comparison)]
    if comparison.exit_code == REGRESSED:
        lead = "Slower" if counts["slower"] else "A native instruction was lost"
        is_unsafe = comparison.lost_atomicity or (comparison.audit and comparison.audit.lost_atomicity)
        return Lines(f"{'Atomicity was lost' if is_unsafe else lead}: {tally}", lines, "bold red")
    if comparison.exit_code == CANNOT_VOUCH:
        cause = "Cannot vouch" if judged else "Cannot vouch, nothing was compared"
        return Lines(f"{cause}: {tally or 'no cases'}", lines, "bold yellow")
    return Lines(f"Nothing was found slower: {tally}", lines, "bold green")


def _bound(ratio: float) -> str:
    return f"up to {factor(ratio)}" if ratio < WIDEST**0.5 else "any size"


def notable_blocks(comparison: Comparison) -> list[Block]:
    """What needs action, then what got faster, then the instruction diffs: for output that lists the rest itself."""
    sections = _verdict_sections(comparison, everything=comparison.new.kind not in CHANGE_VIEWS)
    sections = [each for each in sections if each.urgent or each.summary.startswith(("Faster", "Other"))]
    if all(
        any(each.code and each.code.listing for each in run.measurements) for run in (comparison.base, comparison.new)
    ):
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
    names = "exit_code", "compared", "notes", "lost_native", "lost_atomicity", "hardware_differs"
    document = {"base": comparison.base.name, "new": comparison.new.name} | {n: getattr(comparison, n) for n in names}
    document |= {name: [*map(vars, getattr(comparison, name))] for name in ("findings", "hardware", "environment")}
    if comparison.new.kind == "trace":
        document["explained"] = explained_share(comparison.findings)
    if studies := like_studies(comparison):
        document["studies"] = [study.name for study in studies]
    if comparison.audit:
        document["audit"] = _document(comparison.audit, diff=False)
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
    headers = [field.name for field in fields(Finding) if field.name not in (*LATER_FIELDS, "moved")]
    headers += ["lost_native", *shared, *LATER_FIELDS]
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
    facts = [each for each in comparison.environment if everything or not each.key.startswith(LIBRARY)]
    if comparison.audit:
        same = Lines(f"The audit: no mechanism changed in {counted(comparison.audit.compared, 'case')}")
        urgent = sum(each.urgent for each in sections)
        sections[urgent:urgent] = audit_changes(comparison.audit) or [Section(same.title, [same])]
    if built := [each for each in facts if each.key.startswith("kokkos") and not each.key.startswith("kokkos tool")]:
        built.sort(key=lambda each: each.key != KOKKOS_CONFIGURATION)
        sections.insert(0, _changes("Kokkos differs", built))
    if rest := [each for each in facts if each not in built]:
        sections.append(_changes("The environment differs", rest))
    if diff:
        sections.append(_diffs(comparison))
    return sections


def _verdict_sections(comparison: Comparison, everything: bool) -> list[Section]:
    unsafe, lost = set(comparison.lost_atomicity), set(comparison.lost_native)

    def kind(each: Finding) -> str:
        if each.id in unsafe or each.verdict == "slower":
            return "unsafe" if each.id in unsafe else "slower"
        return "lost" if each.id in lost else "suspect" if each.suspect else each.verdict

    groups = grouped(comparison.findings, kind)
    if (changes := CHANGE_VIEWS.get(comparison.new.kind)) and not everything:
        sections = changes(comparison)
        groups = grouped((each for each in comparison.findings if not each.judged and not each.suspect), kind)
        groups.pop("inconclusive", None)
    else:
        sections = [_judged(title, groups[key], True, urgent=True) for key, title in URGENT.items() if key in groups]
        sections += [_judged("Faster", groups["faster"], everything)] if "faster" in groups else []
        quiet = [each for each in comparison.findings if each.moved and kind(each) in ("same", "inconclusive")]
        if lines := [f"{each.id}: {'; '.join(each.moved)}" for each in quiet]:
            sections.append(Section("Other figures moved", [_cut("Other figures moved", lines, everything)]))
        room = ROWS_OF_NO_ACTION
        for verdict in ("inconclusive", "same"):
            if (group := groups.get(verdict)) and everything:
                sections.append(_judged(verdict.capitalize(), group, everything))
            elif group and room > 0:
                sections.append(_brief(verdict.capitalize(), group, room))
                room -= len(group) + TABLE_LINES
    sections += [_unjudged(verdict, groups[verdict], everything) for verdict in UNJUDGED if verdict in groups]
    return sections + _warnings(comparison, everything)


def _brief(title: str, findings: list[Finding], rows: int) -> Section:
    """Cases that need no action, in one table. What not all of its rows share goes below it."""
    shown = sorted(findings, key=lambda each: each.ratio or 1, reverse=True)[:rows]
    reasons = [[*filter(None, (*each.evidence, each.next_step))] for each in shown]
    common = [text for text in reasons[0] if all(text in own for own in reasons)]
    block = _table(_titled(title, "; ".join(common)), shown)
    notes = block.notes if isinstance(block, Table) else block.lines
    others = Counter(text for own in reasons for text in own if text not in common)
    notes += [f"{count} of these: {text}" for text, count in others.most_common(MOST_REASONS)]
    if len(shown) < len(findings):
        notes.append(f"and {len(findings) - len(shown):,} more {title.lower()}; --all lists them")
    return Section(f"{title}: {counted(len(findings), 'case')}", [block])


def _warnings(comparison: Comparison, everything: bool) -> list[Section]:
    """The runs' own, one line each. That threads never ran together is in those findings already."""
    sides: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for case_id, pair in comparison.sides.items() if comparison.new.is_timed else ():
        for side, each in zip(("the baseline", "the new run"), pair, strict=True):
            for warning in each.warnings if each and not each.disturbed and FAILURES not in each.counters else ():
                sides[warning][side].add(case_id)
    lines = []
    for warning, cases in sides.items():
        ids = set[str]().union(*cases.values())
        which = min(ids) if len(ids) == 1 else counted(len(ids), "case")
        lines.append(f"{which} in {'both runs' if len(cases) > 1 else min(cases)}: {warning}")
    return [Section("Warnings", [_cut("Warnings", lines, everything)])] if lines else []


def _cut(title: str, lines: list[str], everything: bool) -> Lines:
    more = [] if everything or len(lines) <= FEW else [f"and {len(lines) - FEW:,} more; --all lists them"]
    return Lines(title, lines[: FEW if more else None] + more)


def _judged(title: str, findings: list[Finding], everything: bool, urgent: bool = False) -> Section:
    """The largest changes first, in one table for each explanation: beside the ids it would not fit."""
    ranked = sorted(findings, key=lambda each: max(each.ratio, 1 / each.ratio) if each.ratio else 1, reverse=True)
    shown = ranked if everything else ranked[:FEW]
    blocks: list[Block] = [_table(_titled(title, why), group) for why, group in grouped(shown, explanation).items()]
    if len(shown) < len(ranked):
        blocks.append(Lines(f"and {len(ranked) - len(shown):,} more {title.lower()}; --all lists them", style="none"))
    return Section(f"{title}: {counted(len(findings), 'case')}", blocks, urgent)


def _table(title: str, findings: list[Finding]) -> Table | Lines:
    """Without the columns that no case fills: an audit has no times."""
    rows = [{"case": each.id, **figures(each)} for each in findings]
    headers = [header for header in HEADERS if any(header in row for row in rows)]
    if len(headers) == 1:
        return Lines(title, [each.id for each in findings])
    return Table(
        title, headers, [[row.get(header, ABSENT) for header in headers] for row in rows], range(1, len(headers))
    )


def _unjudged(verdict: Verdict, findings: list[Finding], everything: bool) -> Section:
    """What needs no action takes one line for each reason."""
    title, urgent = verdict.capitalize(), verdict in ("broken", "missing")
    groups = grouped(findings, explanation)
    if urgent or everything:
        blocks = [
            _cut(_titled(title, why), [each.id for each in own], everything or urgent) for why, own in groups.items()
        ]
    else:
        named = {why: own[0].id if len(own) == 1 else counted(len(own), "case") for why, own in groups.items()}
        blocks = [_cut(f"{title}, so not judged", [f"{cases}: {why}" for why, cases in named.items()], everything)]
    return Section(f"{title}: {counted(len(findings), 'case')}", blocks, urgent)


def _titled(title: str, why: str) -> str:
    return f"{title}: {why}" if why else title


def _changes(title: str, differences: list[Difference]) -> Section:
    return Section(title, [Lines(title, [*map(str, differences)])])


def _diffs(comparison: Comparison) -> Section:
    blocks: list[Block] = [
        Listing(
            f"The instructions changed in {counted(len(cases), 'case')}{'; shown for the first' * (len(cases) > 1)}",
            cases,
            text,
            "diff",
        )
        for text, cases in distinct_diffs(comparison).items()
    ]
    nothing = "No instruction changed in the code that could be read on both sides"
    if (new := comparison.new).keeps_only_sites:
        nothing = f"A {new.kind} keeps only the code of its atomics, so there is no diff; see `atomics show --code`"
    return Section(counted(len(blocks), "instruction diff"), blocks or [Lines(nothing)])
