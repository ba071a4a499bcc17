"""What a page says, in the order that a maintainer needs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from atomics.analysis.compare import Comparison, compare
from atomics.analysis.evidence import Difference
from atomics.analysis.history import history
from atomics.analysis.margins import Margins
from atomics.model import Run, Verdict
from atomics.report.blocks import Block, Lines, Listing, Table
from atomics.report.charts import charts
from atomics.report.charts.history import history_charts
from atomics.report.grouping import grouped
from atomics.report.page import rankings
from atomics.report.page.commands import reproduction
from atomics.report.page.paths import without_paths
from atomics.report.page.pictures import Picture, pictures
from atomics.report.units import ABSENT, counted
from atomics.report.views.comparisons import HEADERS, commit_of, conclusion, explanation, figures, notable_blocks
from atomics.report.views.history import NO_STEP, RUNS, history_blocks
from atomics.report.views.remarks import remarks
from atomics.report.views.runs import VIEWS, Asked, all_cases, heading
from atomics.report.views.summary import summary_tables
from atomics.report.views.trace_changes import ranked_lines
from atomics.report.views.traces import trace_blocks
from atomics.store.foreign import is_foreign

MOST_SUMMARIES = 24  # tables; one's own benches get one each
OPEN_DIFFS = 3  # two audits can differ in hundreds
LEAST_HISTORY = 3  # runs


@dataclass(frozen=True)
class Fold:
    """Blocks that are hidden until their summary is clicked."""

    summary: str
    parts: Sequence[Block]


@dataclass(frozen=True)
class Chapter:
    title: str
    parts: Sequence[Block | Picture | Fold | rankings.Ranking]


@dataclass(frozen=True)
class Page:
    verdicts: list[Lines]
    chapters: list[Chapter]


def page_of(runs: list[Run], margins: Margins) -> Page:
    """Timed runs, audits and scans are judged apart: of each kind, the last against the first."""
    runs, margins = without_paths(runs, margins)
    runs = [replace(run, label=None) for run in runs]  # so that each goes by its file's name throughout
    timed, untimed = (
        [run for run in runs if run.is_timed],
        grouped((r for r in runs if not r.is_timed), lambda r: r.kind),
    )
    timing = compare(timed[0], timed[-1], margins) if len(timed) > 1 else None
    changes = {kind: compare(own[0], own[-1], margins) for kind, own in untimed.items() if len(own) > 1}
    comparisons = [*filter(None, [timing]), *changes.values()]
    verdicts = [_verdict(each) for each in sorted(comparisons, key=lambda each: each.exit_code != 1)]
    verdicts += [_outcome(timed[0])] if len(timed) == 1 else []
    of_code = []
    for kind, own in untimed.items():
        views = [_named(run, list(VIEWS[kind](run, Asked()).blocks())) for run in own]
        if kind in changes and not changes[kind].compared:  # what each one misses is then all there is to say
            verdicts += [first for view in views if isinstance(first := view.pop(0), Lines)]
        elif kind in changes:
            of_code.append(Chapter(f"{kind.title()} changes", _notable(changes[kind])))
        elif isinstance(first := views[0].pop(0), Lines):
            verdicts.append(first)
        of_code += [Chapter(kind.title() + f" {n}" * (kind in changes), view) for n, view in enumerate(views, 1)]

    alone = [own[0] for own in (timed, *untimed.values()) if len(own) == 1]
    ranked = [
        *(bars for each in comparisons for bars in rankings.of_comparison(each)),
        *(bars for run in alone for bars in rankings.of_run(run)),
    ]
    chapters = [
        Chapter("History", _history(timed, margins, timing) if timing and len(timed) >= LEAST_HISTORY else []),
        Chapter("Findings", [*ranked, *(_notable(timing) if timing else [])]),
        Chapter("Summary", _summary(timed[0]) if len(timed) == 1 else []),
        Chapter("Charts", _charts(timed[-1], timing, margins) if timed else []),
        *of_code,
        Chapter(
            "Cases",
            [*(_findings(each) for each in comparisons if each.findings), *(_cases(timed, timing) if timed else [])],
        ),
        Chapter("Environment", _environment(runs, comparisons)),
        Chapter("Reproduce", reproduction(runs, [(each.base, each.new) for each in comparisons], margins.everywhere)),
    ]
    return Page(verdicts, [chapter for chapter in chapters if chapter.parts])


def _named(run: Run, blocks: list[Block]) -> list[Block]:
    """Two audits of one version have the same heading."""
    if isinstance(heading := blocks[0], Lines):
        heading.lines.insert(0, run.name)
    return blocks


def _verdict(comparison: Comparison) -> Lines:
    verdict = conclusion(comparison)
    charted = ranked_lines(comparison) if comparison.new.kind == "trace" else []
    verdict.lines = [line for line in verdict.lines if line not in charted]
    if not comparison.new.is_timed:
        what = "an audit" if comparison.new.kind == "audit" else f"a {comparison.new.kind}"
        verdict.lines.append(f"judged by the instructions alone: {what} times nothing")
    if comparison.hardware:
        changed = ", ".join(each.key for each in comparison.hardware)
        verdict.lines.insert(0, f"The hardware differs ({changed}), so results may change with no change of code")
    return verdict


def _outcome(run: Run) -> Lines:
    if run.kind == "trace" and isinstance(first := next(iter(trace_blocks(run)), None), Lines):
        return first
    is_broken = any(each.status in ("failed", "invalid") for each in run.measurements)
    return replace(heading(run), style="bold yellow" if is_broken or run.partial else "bold")


def _notable(comparison: Comparison) -> list[Block | Fold]:
    blocks = notable_blocks(comparison)
    more = [each for each in blocks if isinstance(each, Listing)][OPEN_DIFFS:]  # they end the list
    return [*blocks[: -len(more)], Fold(counted(len(more), "more instruction diff"), more)] if more else [*blocks]


def _summary(run: Run) -> list[Block]:
    """Another tool's cases have no summary that says more than their list."""
    if run.kind == "trace":
        return trace_blocks(run)[1:]
    tables = [] if is_foreign(run) else summary_tables(run.measurements)
    cut = [Lines("The other benches are under Cases", style="none")] if len(tables) > MOST_SUMMARIES else []
    troubles = remarks(run.measurements)
    failures = [each for each in troubles if "red" in each.style]
    return [*failures, *tables[:MOST_SUMMARIES], *cut, *(each for each in troubles if each not in failures)]


def _charts(run: Run, comparison: Comparison | None, margins: Margins) -> list[Picture | Lines]:
    baseline = comparison.base if comparison and any(each.ratio for each in comparison.findings) else None
    return pictures(charts(run, baseline, margins), "atomics plot draws the rest")


def _history(runs: list[Run], margins: Margins, ends: Comparison) -> list[Block | Picture | Fold]:
    """The steps first. A case whose last run is slower than its first is not listed as having no step."""
    found = history(runs, margins)
    outcome, *details = history_blocks(found, everything=True)
    slower = {each.id for each in ends.findings if each.verdict == "slower"}
    quiet = [each for each in details if each.title in (NO_STEP, RUNS)]
    if isinstance(outcome, Lines) and found.runs and (found.runs[0], found.runs[-1]) != (runs[0], runs[-1]):
        outcome.lines.append("the verdict above takes the runs in the order given, which is not their order here")
    details = [each for each in details if each not in quiet]
    for table in (each for each in quiet if isinstance(each, Table) and each.title == NO_STEP):
        if rows := [row for row in table.rows if row[0] in slower]:
            details.append(
                replace(table, title="Slower in the last run than in the first, but in no one step", rows=rows)
            )
        table.rows = [row for row in table.rows if row[0] not in slower]
    folded = Fold(
        "The cases without a step, and the runs", [each for each in quiet if isinstance(each, Table) and each.rows]
    )
    return [outcome, *details, *pictures(history_charts(found), "atomics history draws the rest"), folded]


def _findings(comparison: Comparison) -> Table:
    order = get_args(Verdict)
    findings = sorted(comparison.findings, key=lambda each: (order.index(each.verdict), -(each.ratio or 0)))
    numbers = [figures(each) for each in findings]
    columns = [header for header in HEADERS if any(header in cells for cells in numbers)]
    rows = [
        [each.id, each.verdict, *(cells.get(header, ABSENT) for header in columns), explanation(each)]
        for each, cells in zip(findings, numbers, strict=True)
    ]
    title = f"{comparison.new.name} against {comparison.base.name}"
    summed = "A function's time is summed over its threads here. The ranking counts what it adds on the clock."
    notes = [summed] * (comparison.new.kind == "trace")
    return Table(title, ["case", "verdict", *columns, "evidence"], rows, range(2, 2 + len(columns)), notes)


def _cases(timed: list[Run], comparison: Comparison | None) -> list[Block]:
    """A comparison has listed the cases already, but not what each run warned of."""
    if comparison:
        sides = comparison.base, comparison.new
        return [
            Lines(f"{each.title} in {run.name}", each.lines, each.style)
            for run in sides
            for each in remarks(run.measurements)
        ]
    table = all_cases(timed[0], ())
    table.notes = [f"atomics show {note}" if note.startswith("--") else note for note in table.notes]
    return [table] if table.rows else []


def _environment(runs: list[Run], comparisons: list[Comparison]) -> list[Block]:
    blocks: list[Block] = []
    for each in comparisons:
        if changes := [*each.hardware, *each.environment]:
            blocks.append(Table("What differs", ["fact", each.base.name, each.new.name], list(map(_change, changes))))
        else:
            blocks.append(Lines(f"No recorded fact differs between {each.base.name} and {each.new.name}", style="none"))
    sides = [[each.base, each.new] for each in comparisons]
    sides += [
        [run]
        for run in runs
        if not any(run.kind == each.new.kind or (run.is_timed and each.new.is_timed) for each in comparisons)
    ]
    return [*blocks, *(table for table in map(_facts, sides) if table.rows)]


def _change(difference: Difference) -> list[str]:
    return [difference.key, difference.base or "absent", difference.new or "absent"]


def _facts(runs: list[Run]) -> Table:
    facts = [{"created": run.created, "commit": commit_of(run), **run.hardware, **run.environment} for run in runs]
    keys = dict.fromkeys(key for each in facts for key, value in each.items() if value)
    rows = [[key, *(each.get(key) or "absent" for each in facts)] for key in keys]
    return Table("As recorded", ["fact", *(run.name for run in runs)], rows)
