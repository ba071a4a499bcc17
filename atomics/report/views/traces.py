"""A trace: the program's time, what it went to, and its longest parts of each kind."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from atomics.analysis.causes import costs
from atomics.analysis.causes.advice import advice_for
from atomics.analysis.causes.wording import as_json, text_of
from atomics.model import Case, Measurement, Run
from atomics.model.causes import Cause
from atomics.model.parts import (
    AT_ATOMICS,
    COUNT,
    CPU_SECONDS,
    FAILURES,
    IN_ALLOCATOR,
    OWN,
    PROGRAM,
    SHARED,
    is_excerpt,
    program_of,
    ran_on_gpu,
)
from atomics.model.sites import BINARY, FUNCTION
from atomics.profile.clock import division
from atomics.report.blocks import Block, Lines, Table
from atomics.report.grouping import grouped
from atomics.report.units import ABSENT, counted, duration
from atomics.report.views.ranks import imbalance_document, rank_blocks
from atomics.report.views.scans import SAMPLED
from atomics.report.views.shapes import Shapes, grid_of, shapes_by_part, tight_resources
from atomics.report.views.sites import described
from atomics.store.sites import sites_of

ROWS = 8  # of each table of a summary
LEAST_SHOWN = 0.005  # of the program's time
MOST_COSTS = 4
NARROWEST_NAME, BESIDE_THE_NAME = 40, 30  # columns
REMAINDER = "the remainder, which no sample saw"
TITLES = {
    "kernel": "Kernels",
    "region": "Regions",
    "function": "Functions: processor time over all threads",
    "allocation": "Allocations",
    "call": "Calls and fences",
}


def trace_blocks(run: Run, *, everything: bool = False) -> list[Block]:
    program = program_of(run)
    parts = grouped((each for each in run.measurements if each.case.id != PROGRAM), lambda each: each.case.family)
    blocks: list[Block] = [*_opening(run)]
    if found := [each for each in costs(run) if each.kind != "work"]:
        shown = found if everything else found[:MOST_COSTS]
        blocks.append(Lines("Costs besides plain work", [*cause_rows(shown, [duration(e.seconds) for e in shown])]))
    blocks += [*rank_blocks(run), *_clock_table(run)]
    whole, shapes = (program.seconds if program else None) or 0, shapes_by_part(run)
    for kind in (kind for kind in TITLES if kind in parts):
        blocks += _table(kind, parts[kind], shapes, whole, everything)
    return [*blocks, *_warnings(run)]


def trace_overview(run: Run) -> list[Block]:
    """The blocks without the costs and the tables of parts, which a page draws itself."""
    return [*_opening(run), *rank_blocks(run), *_warnings(run)]


def _opening(run: Run) -> Iterator[Lines]:
    if program := program_of(run):
        yield _heading(run, program)
    if failures := [_failure(each) for each in run.measurements if FAILURES in each.counters]:
        yield Lines("Failed calls", failures, "bold red")


def _warnings(run: Run) -> Iterator[Lines]:
    others = (each for each in run.measurements if FAILURES not in each.counters)
    if warnings := list(dict.fromkeys(warning for each in others for warning in each.warnings)):
        yield Lines("Warnings", warnings, "bold yellow")


def trace_document(run: Run, of_cases: dict[str, Any]) -> dict[str, Any]:
    """The JSON of its cases, with what only a trace has."""
    clock, imbalance, shapes = division(run), imbalance_document(run), shapes_by_part(run)

    def more(part: Measurement) -> dict[str, Any]:
        count = part.counters.get(COUNT)
        launched = {"shapes": [*map(asdict, shapes[part.case.id])]} if part.case.id in shapes else {}
        return {"count": count and round(count), "sites": sites_of(part), **launched}

    return of_cases | {
        **({"imbalance": imbalance} if imbalance else {}),
        "cases": [case | more(part) for case, part in zip(of_cases["cases"], run.measurements, strict=True)],
        "causes": [as_json(cause) for cause in costs(run)],
        "clock": {"seconds": clock.whole, "parts": clock.parts, "remainder": clock.remainder},
    }


def cause_rows(causes: Sequence[Cause], amounts: Sequence[str]) -> Iterator[str]:
    """A line for each, and under it a remedy that no earlier one had. Only the first has its bench."""
    width, said = max(map(len, amounts), default=0), set[str]()
    for number, (cause, amount) in enumerate(zip(causes, amounts, strict=True)):
        yield f"{amount:>{width}}  {text_of(cause)}"
        advice = advice_for(cause)
        for line in (advice._replace(bench=None) if number else advice).lines:
            yield from [f"{'':{width}}  {line}"] if line not in said else []
            said.add(line)


def clock_rows(run: Run, most: int) -> list[tuple[str, float]]:
    """The longest parts, the others as one, and the remainder. They add up to the time on the clock."""
    found = division(run)
    parts = list(found.parts.items())
    shown = [each for each in parts[:most] if each[1] >= LEAST_SHOWN * found.whole]
    if rest := parts[len(shown) :]:
        shown.append((counted(len(rest), "other part"), sum(seconds for _, seconds in rest)))
    is_overlap = found.remainder < 0 and any(map(ran_on_gpu, run.measurements))
    return [*shown, ("counted twice, where a GPU worked beside the host" if is_overlap else REMAINDER, found.remainder)]


def fitted(name: str) -> str:
    """Cut in its middle to fit the terminal. JSON and CSV have it whole."""
    room = max(NARROWEST_NAME, shutil.get_terminal_size((120, 0)).columns - BESIDE_THE_NAME)
    return name if len(name) <= room else f"{name[: room * 2 // 3]}…{name[1 - room // 3 :]}"


def _clock_table(run: Run) -> Iterator[Table]:
    whole, found = division(run).whole, clock_rows(run, ROWS)
    if whole and found[1:]:
        rows = [[_signed_if_negative(each), f"{each / whole:.1%}", fitted(_without_kind(name))] for name, each in found]
        yield Table(f"On the clock: {duration(whole)}", ["time", "share", "part"], rows, [0, 1])


def _signed_if_negative(seconds: float) -> str:
    return f"-{duration(-seconds)}" if seconds < 0 else duration(seconds) if seconds else "0 s"


def _without_kind(case_id: str) -> str:
    """A kernel keeps its kind, since its label can be any word. Copies and migrations are stored as kernels."""
    return re.sub(r"^(?:function|call|allocation|kernel(?= (?:copy|memset|migration) .*GPUs?$)) ", "", case_id)


def as_scan(run: Run) -> Run:
    """The code that ran, in the shape of a scan."""
    program = str(run.settings.get("program"))
    cases = [Measurement(Case(program, BINARY, {"binary": program}))]
    for each in (each for each in run.measurements if each.code and "within" not in each.case.params):
        name, arch = each.case.params.get("name"), each.code.isa if each.code else None
        params = {"binary": each.case.params.get("library", program), "arch": arch, "function": name}
        cases.append(replace(each, case=Case(f"{name} [{arch}]", FUNCTION, params)))
    return replace(run, measurements=cases, settings={SAMPLED: True, **run.settings})


def command_of(run: Run) -> str:
    return str(run.settings.get("command", "")).removeprefix("atomics trace -- ")


def _heading(run: Run, program: Measurement) -> Lines:
    if program.status != "ok":
        return Lines(f"{command_of(run)} {program.reason}", [], "bold red")
    counters = program.counters
    times = f"{duration(program.seconds)}, and {duration(counters.get(CPU_SECONDS))} of processor time"
    lines = [f"the median of {counted(len(program.samples), 'execution')}"] if len(program.samples) > 1 else []
    if is_excerpt(run):
        after = run.settings.get("after")
        lines.append("it was cut short" if after is None else f"a window that begins after {after} s")
    if AT_ATOMICS in counters:
        shares = f"{counters[AT_ATOMICS]:.1%} of the samples are at atomics and fences"
        lines.append(f"{shares}, and {counters.get(IN_ALLOCATOR, 0):.1%} in the allocator")
    return Lines(f"{command_of(run)}: {times}", lines)


def _failure(call: Measurement) -> str:
    return f"{'; '.join(call.warnings)} ({call.counters[FAILURES]:,.0f} of {call.counters.get(COUNT, 0):,.0f} calls)"


def _table(kind: str, parts: list[Measurement], shapes: Shapes, whole: float, everything: bool) -> Iterator[Table]:
    shown = [each for each in parts if COUNT in each.counters or (each.seconds or 0) >= LEAST_SHOWN * whole]
    shown = parts if everything else (shown or parts)[:ROWS]
    columns = {
        "time": [duration(each.seconds) for each in shown],
        "count": [f"{each.counters[COUNT]:,.0f}" if COUNT in each.counters else ABSENT for each in shown],
        "at atomics": [f"{share:.0%}" if (share := each.counters.get(AT_ATOMICS)) else ABSENT for each in shown],
        "blocks × threads": [grid_of(shapes.get(each.case.id, [])) for each in shown],
        "name": [fitted(str(each.case.params.get("name"))) for each in shown],
        "notes": ["; ".join([*remarks_on(each), *tight_resources(shapes.get(each.case.id, []))]) for each in shown],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) - {ABSENT, ""} or name == "name"}
    rest = [each.seconds or 0 for each in parts if all(each is not other for other in shown)]
    total = f", {duration(sum(rest))} in all" if any(rest) else ""
    more = [f"and {len(rest):,} more{total}; `atomics show` lists them"] if rest else []
    if shown:
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        yield Table(TITLES[kind], list(columns), rows, range(list(columns).index("name")), more)


def remarks_on(part: Measurement) -> Iterator[str]:
    params = part.case.params
    is_hot = ran_on_gpu(part) or part.counters.get(AT_ATOMICS, 0) >= 0.01
    ranked = sorted(part.sites, key=lambda site: (not site.missed, site.mechanism in ("native", "fence")))
    if ranked and is_hot:
        site, more = ranked[0], len({(each.source, each.mechanism) for each in ranked}) - 1
        where = f" at {site.source}" if site.source else ""
        missed = ", where the hardware has an instruction" if site.missed else ""
        yield f"{described(site)}{where}{missed}{f', and {more} more' if more else ''}"
    if "within" in params:
        yield f"in kernel {fitted(str(params['within']))}"
    if params.get("pool"):
        yield "from a pool"
    own, shared = (part.counters.get(name, 0) for name in (OWN, SHARED))
    if COUNT in part.counters and own and shared > 0.1 * own:
        yield f"{shared / (own + shared):.0%} of it while the GPU was busy"
