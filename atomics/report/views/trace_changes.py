"""Two traces: the verdict on the program, and under it the causes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from atomics.analysis.causes.wording import as_json
from atomics.analysis.compare import CANNOT_VOUCH, REGRESSED, Comparison
from atomics.analysis.compare.launches import NO_MEASURE
from atomics.analysis.compare.traces import CHANGED, explained_share
from atomics.analysis.imbalance import imbalance_of
from atomics.model import Finding, Measurement
from atomics.model.parts import COUNT, FAILURES, LIBRARY_FACT, TRACED_SECONDS, is_excerpt, program_of, ran_on_gpu
from atomics.report.blocks import Lines, Section, cut_note
from atomics.report.units import counted, duration, factor, figure
from atomics.report.views.leads import study_lines
from atomics.report.views.ranks import described, imbalance_document
from atomics.report.views.traces import cause_rows, command_of, fitted

LIBRARY = LIBRARY_FACT
MOST_ROWS, MOST_AGAINST, MOST_NAMED = 6, 2, 6
LEAST_LISTED, LEAST_UNCERTAIN, LEAST_ASIDE = 0.03, 0.1, 0.1  # of the program's change
LEAST_UNLIKE = 0.3  # likewise, for the traced executions to be called unlike the others
LEAST_MOVED = 0.05  # of the program's time, where it did not change


def trace_conclusion(comparison: Comparison) -> Lines:
    if comparison.findings and (program := comparison.findings[0]).evidence == [NO_MEASURE]:
        lines = [f"{NO_MEASURE}; {program.next_step}", *_method(comparison)]
        return Lines("Cannot tell: nothing gives a measure of the program's work", lines, "bold yellow")
    if not comparison.findings or (program := comparison.findings[0]).ratio is None:
        return Lines(
            "Cannot vouch: a program failed, or its executions differ", list(_method(comparison)), "bold yellow"
        )
    change, lines = f"{factor(program.ratio)}, {signed(program.added_seconds or 0)}", list(_ranking(comparison))
    lines += [*_risen_imbalance(comparison), *study_lines(comparison)]
    if program.suspect and not program.could_hide:
        lines[:0] = ["; ".join([*program.evidence, *filter(None, [program.next_step])])]
    if program.verdict == "slower":
        return Lines(f"Slower: {change}", lines, "bold red")
    if comparison.exit_code == REGRESSED:
        lead = "A native instruction was lost" if comparison.lost else "A part got slower"
        if not comparison.lost and (worst := comparison.findings[1]).blocks:
            lead = f"Slower: {fitted(worst.id)}, {factor(worst.ratio)}"
        return Lines(f"{lead}; the program is {program.verdict}: {change}", lines, "bold red")
    if comparison.could_hide:
        lines.insert(0, f"this could hide a slowdown of up to {factor(program.could_hide)}; {program.next_step}")
    if comparison.exit_code == CANNOT_VOUCH:
        if program.verdict == "inconclusive":
            return Lines(f"Inconclusive, so cannot vouch: {change}", lines, "bold yellow")
        return Lines(f"Cannot vouch: {change}, {program.verdict}", lines, "bold yellow")
    if program.verdict == "faster":
        return Lines(f"Faster: {change}", lines, "bold green")
    if program.verdict == "same":
        return Lines(f"Nothing was found slower: {change}, same", lines, "bold green")
    return Lines(f"Inconclusive: {change}", lines, "bold yellow")


def trace_changes(comparison: Comparison) -> list[Section]:
    if not (comparison.findings and comparison.findings[0].ratio):
        return []
    lists = {
        "Failed calls": _failures,
        "Kernels and regions": _by_launch,
        "Ranks": _imbalances,
        "Longer too, but counted above": _effects,
        "Libraries": _libraries,
    }
    found = {title: list(lines(comparison)) for title, lines in (lists | {"Measured": _method}).items()}
    return [Section(title, [Lines(title, lines)], True) for title, lines in found.items() if lines]


def causes_document(comparison: Comparison) -> dict[str, Any]:
    document: dict[str, Any] = {
        "explained": explained_share(comparison.findings, comparison.causes),
        "causes": [*map(as_json, comparison.causes)],
    }
    sides = {"base": imbalance_document(comparison.base), "new": imbalance_document(comparison.new)}
    return document | {"imbalance": sides} if any(sides.values()) else document


def signed(seconds: float) -> str:
    return f"{'-' if seconds < 0 else '+'}{duration(abs(seconds)) if seconds else '0 s'}"


def explaining(comparison: Comparison) -> list[Finding]:
    """The parts worth listing, by the seconds that they added."""
    if not (comparison.findings and comparison.findings[0].ratio):
        return []
    program, *parts = comparison.findings
    if explained_share(comparison.findings) is None:
        least = LEAST_MOVED * (program.base_seconds or 0)
        sure = (e for e in parts if e.verdict == "slower" or (e.low and (e.moved or e.verdict == "faster")))
        moved = [each for each in sure if abs(each.added_seconds or 0) >= least][:MOST_ROWS]
        return [each for each in parts if each.id in comparison.lost or each in moved]
    weight = partial(_weight, program)
    changed = sorted((each for each in parts if each.verdict in CHANGED), key=weight, reverse=True)
    listed = [each for each in changed if weight(each) >= LEAST_LISTED][:MOST_ROWS]
    listed += [each for each in parts if each.id in comparison.lost and each not in listed]
    return listed + [each for each in changed if weight(each) <= -LEAST_LISTED and each not in listed][-MOST_AGAINST:]


def _weight(program: Finding, part: Finding) -> float:
    return (part.added_seconds or 0) / (program.added_seconds or 1)


def _ranking(comparison: Comparison) -> Iterator[str]:
    yield from ranked_lines(comparison)
    program = comparison.findings[0]
    if program.verdict != "slower" or not (whole := program.added_seconds):
        return
    named = sum(each.seconds for each in comparison.causes)
    if not comparison.causes:
        yield "no cause was found"
    elif named > whole * (1 + LEAST_UNCERTAIN):
        has_gpu = any(map(ran_on_gpu, comparison.new.measurements))
        why = f"other time fell, {'a GPU and the host overlap, ' if has_gpu else ''}or the executions vary"
        yield f"the causes add up to {duration(named - whole)} more than the change: {why}"
    else:
        yield f"the causes explain {min(max(named / whole, 0), 1):.0%} of the change"
    traces = [run.trace for run in (comparison.base, comparison.new) if run.trace and run.trace.executions]
    if (
        not program.blocks
        and len(traces) == 2
        and abs((traced := traces[1].seconds - traces[0].seconds) - whole) > LEAST_UNLIKE * whole
    ):
        yield f"the causes are those of the traced executions, which differed by {signed(traced)}"


def ranked_lines(comparison: Comparison) -> list[str]:
    """The causes. Where there is none, the parts that moved most."""
    if not (causes := comparison.causes):
        return list(_rows(explaining(comparison)))
    shown, rest = causes[:MOST_ROWS], causes[MOST_ROWS:]
    more = [f"{signed(sum(each.seconds for each in rest))} from {counted(len(rest), 'smaller cause')}"] if rest else []
    return [*cause_rows(shown, [signed(each.seconds) for each in shown]), *more]


def _rows(findings: list[Finding]) -> Iterator[str]:
    cells = [
        (
            signed(each.added_seconds or 0),
            fitted(each.id),
            factor(each.ratio) if each.ratio else "new" if each.new_seconds else "gone",
        )
        for each in findings
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for (added, name, ratio), each in zip(cells, findings, strict=True):
        yield f"{added:>{widths[0]}}  {name:<{widths[1]}}  {ratio:>{widths[2]}}  {'; '.join(each.evidence)}".rstrip()


def _by_launch(comparison: Comparison) -> Iterator[str]:
    parts = [each for each in comparison.findings[1:] if each.blocks]
    parts.sort(key=lambda each: (each.verdict != "slower", -(each.new_seconds or 0)))
    for each in parts[:MOST_ROWS]:
        interval = f"{figure(each.low or 0)}–{figure(each.high or 0)}"
        yield f"{each.verdict:<12}  {factor(each.ratio):>6}  {interval:<11}  {fitted(each.id)}"
    yield from [cut_note(f"and {len(parts) - MOST_ROWS:,} more")] if parts[MOST_ROWS:] else []


def _imbalances(comparison: Comparison) -> Iterator[str]:
    for side, run in (("base", comparison.base), ("new", comparison.new)):
        yield from [f"{side}: {described(found)}"] if (found := imbalance_of(run)) else []


def _risen_imbalance(comparison: Comparison) -> Iterator[str]:
    """The mean rank only waits longer, so the causes cannot name what it waits for."""
    before, after, program = imbalance_of(comparison.base), imbalance_of(comparison.new), comparison.findings[0]
    if before and after and program.verdict in ("slower", "inconclusive"):
        rise = after.seconds - before.seconds
        if rise >= LEAST_MOVED * after.mean_seconds:
            yield f"the ranks' imbalance rose: {described(after)}"


def _failures(comparison: Comparison) -> Iterator[str]:
    for base, new in comparison.sides.values():
        if base and new and FAILURES in new.counters and FAILURES not in base.counters:
            yield f"only in the new run, {counted(round(new.counters[FAILURES]), 'time')}: {'; '.join(new.warnings)}"


def _effects(comparison: Comparison) -> Iterator[str]:
    program, *parts = comparison.findings
    for each in (each for each in parts if each.verdict == "slower"):
        _, new = comparison.sides[each.id]
        rise = (each.new_seconds or 0) - (each.base_seconds or 0)
        is_large = 0 < LEAST_ASIDE * (program.added_seconds or 0) <= rise
        is_mostly_anothers = rise > 2 * (each.added_seconds or 0)
        if (
            is_large
            and is_mostly_anothers
            and new
            and COUNT in new.counters
            and not {"cpu", "gpu", "kokkos"} & {*new.case.params.values()}
        ):
            yield f"{signed(rise)}  {each.id}{'' if new.case.family == 'region' else ', which waits'}"


def _libraries(comparison: Comparison) -> Iterator[str]:
    changes = [each for each in comparison.environment if each.key.startswith(LIBRARY)]
    groups = {
        "only in the new run": [each for each in changes if not each.base],
        "only in the baseline": [each for each in changes if not each.new],
        "another version or build": [each for each in changes if each.base and each.new],
    }
    for what, own in groups.items():
        if names := [each.key.removeprefix(LIBRARY) for each in own]:
            line = f"{what}: {', '.join(names[:MOST_NAMED])}"
            yield cut_note(f"{line} and {len(names) - MOST_NAMED} more") if names[MOST_NAMED:] else line


def _programs(comparison: Comparison) -> list[Measurement]:
    return list(filter(None, map(program_of, (comparison.base, comparison.new))))


def _method(comparison: Comparison) -> Iterator[str]:
    program = comparison.findings[0] if comparison.findings else Finding("", "missing")
    times = program.base_seconds, program.new_seconds
    for side, run, seconds in zip(("base", "new"), (comparison.base, comparison.new), times, strict=True):
        folder = f" in {run.settings['folder']}" if run.settings.get("folder") else ""
        time = f", {duration(seconds)}" if seconds else ""
        extent = " (partial)" if run.partial else " (a window)" if is_excerpt(run) else ""
        yield f"{side}: {command_of(run)}{folder}{time}{extent}"
    if program.low and program.high and program.blocks:
        how = f"the time for each launch in {program.blocks} blocks of an execution"
        yield f"the ratio lies in {figure(program.low)}–{figure(program.high)}, by {how}"
        yield from () if program.suspect and not program.could_hide else program.evidence
    elif program.low and program.high:
        sides = _programs(comparison)
        count = counted(min(len(each.samples) for each in sides), "execution")
        how = "untraced" if all(TRACED_SECONDS in each.counters for each in sides) else "traced"
        yield f"the ratio lies in {figure(program.low)}–{figure(program.high)}, by {count} of each, {how}"
    elif program.ratio:
        yield f"one execution cannot tell noise from change, so the margin is {program.margin:.0%}; `atomics ab` can"
    said_above = {*comparison.method, *comparison.on_lone_processes}
    yield from (note for note in comparison.notes if note not in said_above)
