"""Two traces: the verdict on the program, and under it the parts that explain it."""

from collections.abc import Iterator
from functools import partial

from atomics.analysis.compare import CANNOT_VOUCH, REGRESSED, Comparison
from atomics.analysis.compare.traces import CHANGED, explained_share
from atomics.model import Finding, Measurement
from atomics.model.parts import COUNT, CPU_SECONDS, FAILURES, program_of, ran_on_gpu
from atomics.report.blocks import Lines, Section
from atomics.report.units import counted, duration, factor, figure
from atomics.report.views.traces import command_of

LIBRARY = "library "  # begins the key of each one's fact
MOST_ROWS, MOST_AGAINST, MOST_NAMED = 6, 2, 6
LEAST_LISTED, LEAST_UNCERTAIN, LEAST_ASIDE = 0.03, 0.1, 0.1  # of the program's change
LEAST_MOVED = 0.05  # of the program's time, where it did not change


def trace_conclusion(comparison: Comparison) -> Lines:
    if not comparison.findings or (program := comparison.findings[0]).ratio is None:
        return Lines("Cannot vouch: a program did not run to its end", list(_method(comparison)), "bold yellow")
    change, lines = f"{factor(program.ratio)}, {signed(program.added_seconds or 0)}", list(_ranking(comparison))
    if program.verdict == "slower":
        return Lines(f"Slower: {change}", lines, "bold red")
    if comparison.exit_code == REGRESSED:
        lead = "A native instruction was lost" if comparison.lost else "A part got slower"
        return Lines(f"{lead}; the program is {program.verdict}: {change}", lines, "bold red")
    if comparison.could_hide:
        lines.insert(0, f"this could hide a slowdown of up to {factor(program.could_hide)}; {program.next_step}")
    if comparison.exit_code == CANNOT_VOUCH:
        return Lines(f"Cannot vouch: {change}, {program.verdict}", lines, "bold yellow")
    if program.verdict == "faster":
        return Lines(f"Faster: {change}", lines, "bold green")
    return Lines(f"Nothing was found slower: {change}, {program.verdict}", lines, "bold green")


def trace_changes(comparison: Comparison) -> list[Section]:
    if not (comparison.findings and comparison.findings[0].ratio):
        return []
    lists = {"Failed calls": _failures, "Longer too, but counted above": _effects, "Libraries": _libraries}
    found = {title: list(lines(comparison)) for title, lines in (lists | {"Measured": _method}).items()}
    return [Section(title, [Lines(title, lines)], True) for title, lines in found.items() if lines]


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
    program, *parts = comparison.findings
    whole, share, weight = program.added_seconds or 0, explained_share(comparison.findings), partial(_weight, program)
    yield from _rows(listed := explaining(comparison))
    if share is None:
        return
    rest = [each for each in parts if each.verdict in CHANGED and each not in listed and each.added_seconds]
    if abs(sum(map(weight, rest))) >= 0.005:
        yield f"{signed(whole * sum(map(weight, rest)))} in {counted(len(rest), 'other part')}; --all lists them"
    if share > 1 + LEAST_UNCERTAIN:
        has_gpu = any(map(ran_on_gpu, comparison.new.measurements))
        why = "a GPU and the host can overlap" if has_gpu else "they are estimated from samples"
        yield f"the parts explain all of the change; they add up to more, since {why}"
    else:
        yield f"the parts explain {min(max(share, 0), 1):.0%} of the change"
    if share < 1 - LEAST_UNCERTAIN:
        for each in [e for e in parts if e.verdict == "inconclusive" and weight(e) >= LEAST_UNCERTAIN][:MOST_AGAINST]:
            yield f"too noisy to count: {signed(each.added_seconds or 0)} in {each.id}"
        before, after = (side.counters.get(CPU_SECONDS, 0) for side in _programs(comparison))
        if share < 0.5 and (after - before) / whole < 0.5:
            yield f"processor time changed by only {signed(after - before)}: look at sleeping, files and the network"


def ranked_lines(comparison: Comparison) -> list[str]:
    return list(_rows(explaining(comparison)))


def _rows(findings: list[Finding]) -> Iterator[str]:
    cells = [
        (
            signed(each.added_seconds or 0),
            each.id,
            factor(each.ratio) if each.ratio else "new" if each.new_seconds else "gone",
        )
        for each in findings
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    said = set()
    for (added, name, ratio), each in zip(cells, findings, strict=True):
        start = f"{added:>{widths[0]}}  {name:<{widths[1]}}  {ratio:>{widths[2]}}"
        yield f"{start}  {'; '.join(each.evidence)}".rstrip()
        for step in (each.next_step or "").replace("; to measure", "\nto measure").splitlines():
            yield from [f"{'':{widths[0]}}  {step}"] * (step not in said)
            said.add(step)


def _failures(comparison: Comparison) -> Iterator[str]:
    for base, new in comparison.sides.values():
        if base and new and FAILURES in new.counters and FAILURES not in base.counters:
            yield f"only in the new run, {counted(round(new.counters[FAILURES]), 'time')}: {'; '.join(new.warnings)}"


def _effects(comparison: Comparison) -> Iterator[str]:
    program, *parts = comparison.findings
    for each in (each for each in parts if each.verdict == "slower"):
        rise, (_, new) = (each.new_seconds or 0) - (each.base_seconds or 0), comparison.sides[each.id]
        is_aside = 0 < LEAST_ASIDE * (program.added_seconds or 0) <= rise > 2 * (each.added_seconds or 0)
        if is_aside and new and COUNT in new.counters and not {"cpu", "gpu", "kokkos"} & {*new.case.params.values()}:
            yield f"{signed(rise)}  {each.id}{', which waits' * (new.case.family != 'region')}"


def _libraries(comparison: Comparison) -> Iterator[str]:
    changes = [each for each in comparison.environment if each.key.startswith(LIBRARY)]
    groups = {
        "only in the new run": [each for each in changes if not each.base],
        "only in the baseline": [each for each in changes if not each.new],
        "another version or build": [each for each in changes if each.base and each.new],
    }
    for what, own in groups.items():
        if names := [each.key.removeprefix(LIBRARY) for each in own]:
            more = f" and {len(names) - MOST_NAMED} more; --all lists them" * (len(names) > MOST_NAMED)
            yield f"{what}: {', '.join(names[:MOST_NAMED])}{more}"


def _programs(comparison: Comparison) -> list[Measurement]:
    return list(filter(None, map(program_of, (comparison.base, comparison.new))))


def _method(comparison: Comparison) -> Iterator[str]:
    program = comparison.findings[0] if comparison.findings else Finding("", "missing")
    times = program.base_seconds, program.new_seconds
    for side, run, seconds in zip(("base", "new"), (comparison.base, comparison.new), times, strict=True):
        yield f"{side}: {command_of(run)}{f', {duration(seconds)}' * bool(seconds)}{' (partial)' * run.partial}"
    if program.low and program.high:
        sides = _programs(comparison)
        count = counted(min(len(each.samples) for each in sides), "execution")
        how = "untraced" if all("traced seconds" in each.counters for each in sides) else "traced"
        yield f"the ratio lies in {figure(program.low)}–{figure(program.high)}, by {count} of each, {how}"
    elif program.ratio:
        yield f"one execution cannot tell noise from change, so the margin is {program.margin:.0%}; `atomics ab` can"
    yield from (note for note in comparison.notes if note.startswith(("warning", "pyproject", "no control")))
