"""A trace: the program's time, then its longest parts of each kind."""

from collections.abc import Iterator
from dataclasses import replace

from atomics.model import Case, Measurement, Run
from atomics.model.parts import (
    AT_ATOMICS,
    COUNT,
    CPU_SECONDS,
    FAILURES,
    IN_ALLOCATOR,
    OWN,
    PROGRAM,
    SHARED,
    program_of,
    ran_on_gpu,
)
from atomics.model.sites import BINARY, FUNCTION
from atomics.report.blocks import Block, Lines, Table
from atomics.report.grouping import grouped
from atomics.report.units import ABSENT, counted, duration
from atomics.report.views.scans import described

ROWS = 8  # of each table of a summary
LEAST_SHOWN = 0.005  # of the program's time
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
    blocks: list[Block] = [_heading(run, program)] if program else []
    if failures := [_failure(each) for each in run.measurements if FAILURES in each.counters]:
        blocks.append(Lines("Failed calls", failures, "bold red"))
    whole = (program.seconds if program else None) or 0
    for kind in (kind for kind in TITLES if kind in parts):
        blocks += _table(kind, parts[kind], whole, everything)
    others = (each for each in run.measurements if FAILURES not in each.counters)
    if warnings := list(dict.fromkeys(warning for each in others for warning in each.warnings)):
        blocks.append(Lines("Warnings", warnings, "bold yellow"))
    return blocks


def as_scan(run: Run) -> Run:
    """The code that ran, in the shape of a scan."""
    program = str(run.settings.get("program"))
    cases = [Measurement(Case(program, BINARY, {"binary": program}))]
    for each in (each for each in run.measurements if each.code and "within" not in each.case.params):
        name, arch = each.case.params.get("name"), each.code.isa if each.code else None
        params = {"binary": each.case.params.get("library", program), "arch": arch, "function": name}
        cases.append(replace(each, case=Case(f"{name} [{arch}]", FUNCTION, params)))
    return replace(run, measurements=cases)


def command_of(run: Run) -> str:
    return str(run.settings.get("command", "")).removeprefix("atomics trace -- ")


def _heading(run: Run, program: Measurement) -> Lines:
    if program.status != "ok":
        return Lines(f"{command_of(run)} {program.reason}", [], "bold red")
    counters = program.counters
    times = f"{duration(program.seconds)}, and {duration(counters.get(CPU_SECONDS))} of processor time"
    lines = [f"the median of {counted(len(program.samples), 'execution')}"] * (len(program.samples) > 1)
    if AT_ATOMICS in counters:
        shares = f"{counters[AT_ATOMICS]:.1%} of the samples are at atomics and fences"
        lines.append(f"{shares}, and {counters.get(IN_ALLOCATOR, 0):.1%} in the allocator")
    return Lines(f"{command_of(run)}: {times}", lines)


def _failure(call: Measurement) -> str:
    return f"{'; '.join(call.warnings)} ({call.counters[FAILURES]:,.0f} of {call.counters.get(COUNT, 0):,.0f} calls)"


def _table(kind: str, parts: list[Measurement], whole: float, everything: bool) -> Iterator[Table]:
    shown = [each for each in parts if COUNT in each.counters or (each.seconds or 0) >= LEAST_SHOWN * whole]
    shown = parts if everything else shown[:ROWS]
    columns = {
        "time": [duration(each.seconds) for each in shown],
        "count": [f"{each.counters[COUNT]:,.0f}" if COUNT in each.counters else ABSENT for each in shown],
        "at atomics": [f"{share:.0%}" if (share := each.counters.get(AT_ATOMICS)) else ABSENT for each in shown],
        "name": [str(each.case.params.get("name")) for each in shown],
        "notes": ["; ".join(remarks_on(each)) for each in shown],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) - {ABSENT, ""} or name == "name"}
    rest = [each.seconds or 0 for each in parts if all(each is not other for other in shown)]
    more = f"and {len(rest):,} more{f', {duration(sum(rest))} in all' * any(rest)}; `atomics show` lists them"
    if shown:
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        yield Table(TITLES[kind], list(columns), rows, range(list(columns).index("name")), [more] * bool(rest))


def remarks_on(part: Measurement) -> Iterator[str]:
    params = part.case.params
    is_hot = ran_on_gpu(part) or part.counters.get(AT_ATOMICS, 0) >= 0.01
    ranked = sorted(part.sites, key=lambda site: (not site.missed, site.mechanism in ("native", "fence")))
    if ranked and is_hot:
        site, more = ranked[0], len({(each.source, each.mechanism) for each in ranked}) - 1
        where, missed = f" at {site.source}" if site.source else "", ", where the hardware has an instruction"
        yield f"{described(site)}{where}{missed * bool(site.missed)}{f', and {more} more' * bool(more)}"
    if "within" in params:
        yield f"in kernel {params['within']}"
    if params.get("pool"):
        yield "from a pool"
    own, shared = (part.counters.get(name, 0) for name in (OWN, SHARED))
    if own and shared > 0.1 * own:
        yield f"{shared / (own + shared):.0%} of it while the GPU was busy"
