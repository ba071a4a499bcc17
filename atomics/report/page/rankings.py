"""The first screen of a trace or a scan: what costs most, as bars with their source lines."""

from dataclasses import dataclass

from atomics.analysis.compare import Comparison
from atomics.model import Run
from atomics.model.parts import PROGRAM, program_of
from atomics.report.units import counted, duration, factor
from atomics.report.views.scans import described, ranked_sites
from atomics.report.views.trace_changes import explaining, signed
from atomics.report.views.traces import LEAST_SHOWN, remarks_on

MOST_BARS = 6


@dataclass(frozen=True)
class Bar:
    name: str
    label: str
    size: float
    lines: list[str]
    tone: str = ""


@dataclass(frozen=True)
class Ranking:
    title: str
    bars: list[Bar]


def of_run(run: Run) -> list[Ranking]:
    found = _longest_parts(run) if run.kind == "trace" else _slow_sites(run) if run.kind == "scan" else None
    return [found] if found and found.bars else []


def of_comparison(comparison: Comparison) -> list[Ranking]:
    if comparison.new.kind == "scan":
        lost = [each for each in comparison.findings if each.verdict == "slower"][:MOST_BARS]
        bars = [
            Bar(
                e.id,
                counted(len(e.evidence), "change"),
                len(e.evidence),
                [*e.evidence, *filter(None, [e.next_step])],
                "bad",
            )
            for e in lost
        ]
        return [Ranking("Lost native atomics. A scan times nothing; a trace ranks them by seconds", bars)] * bool(bars)
    bars = []
    for each in explaining(comparison) if comparison.new.kind == "trace" else ():
        added = each.added_seconds or 0
        label = f"{signed(added)}{f', {factor(each.ratio)}' * bool(each.ratio)}"
        bars.append(
            Bar(
                each.id,
                label,
                abs(added),
                [*each.evidence, *filter(None, [each.next_step])],
                "good" if added < 0 else "bad",
            )
        )
    return [Ranking("Seconds added", bars)] * bool(bars)


def _longest_parts(run: Run) -> Ranking:
    whole = (program.seconds if (program := program_of(run)) else None) or 0
    parts = [each for each in run.measurements if each.case.id != PROGRAM and (each.seconds or 0) > LEAST_SHOWN * whole]
    parts.sort(key=lambda each: -(each.seconds or 0))
    bars = [
        Bar(
            each.case.id,
            duration(each.seconds),
            each.seconds or 0,
            [*remarks_on(each)],
            "bad" * any(s.missed is True for s in each.sites),
        )
        for each in parts[:MOST_BARS]
    ]
    return Ranking("The longest parts. One can lie within another", bars)


def _slow_sites(run: Run) -> Ranking:
    bars = []
    for own in ranked_sites(run)[:MOST_BARS]:
        site = own[0].site
        lines = [described(site) + f", in {own[0].function}" * bool(site.source), *filter(None, [site.remedy])]
        bars.append(
            Bar(site.source or own[0].function, counted(len(own), "site"), len(own), lines, "bad" * bool(site.missed))
        )
    return Ranking("Slow sites, missed instructions first. A scan times nothing; a trace ranks them by seconds", bars)
