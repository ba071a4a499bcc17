"""Two runs, case by case."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from operator import attrgetter

from atomics.analysis.compare.floors import steps_of
from atomics.analysis.compare.scans import changed_functions
from atomics.analysis.compare.timing import Rule
from atomics.analysis.compare.traces import explain
from atomics.analysis.compare.verdicts import judge
from atomics.analysis.evidence import Difference, differences, lost_atomicity, lost_native
from atomics.analysis.identity import matched, unlike, with_true_ids
from atomics.analysis.margins import DEFAULT_MARGIN, ONE_PROCESS_MARGIN, Margins
from atomics.analysis.parts import paired_parts
from atomics.analysis.statistics import independent
from atomics.codegen.classify import classify
from atomics.errors import UserError
from atomics.model import Finding, Measurement, Run, Sample
from atomics.model.parts import PROGRAM

# For a whole comparison. It is shared equally between the cases, and between the looks that `ab` takes (Bonferroni).
FALSE_ALARM_RATE = 0.05
NOTABLE_DRIFT = 0.02
PASSED, REGRESSED, CANNOT_VOUCH = 0, 1, 3


@dataclass(frozen=True)
class Comparison:
    """The findings on two runs, and what else differs between them."""

    base: Run
    new: Run
    findings: list[Finding]
    lost_native: list[str]  # case ids; a regression whatever their times say
    hardware: list[Difference]
    environment: list[Difference]
    notes: list[str] = field(default_factory=list)  # how it was judged
    fail_on_inconclusive: bool = False
    lost_atomicity: list[str] = field(default_factory=list)  # case ids
    sides: dict[str, tuple[Measurement | None, Measurement | None]] = field(default_factory=dict)  # by finding's id
    unchanged: int = 0  # of two scans: the functions that were compared and get no finding
    audit: "Comparison | None" = None  # of the two libraries that were timed

    @property
    def hardware_differs(self) -> bool:
        return bool(self.hardware)

    @property
    def compared(self) -> int:
        """How many cases could have been called slower."""
        return self.unchanged + sum(
            each.judged or each.verdict in ("slower", "faster", "same") for each in self.findings
        )

    @property
    def lost(self) -> list[str]:
        """The cases that lost their native instruction or their atomicity."""
        return list(dict.fromkeys([*self.lost_atomicity, *self.lost_native]))

    @property
    def could_hide(self) -> Finding | None:
        """The inconclusive case that leaves the largest slowdown open."""
        return max(
            (each for each in self.findings if (each.could_hide or 0) > 1),
            key=lambda f: f.could_hide or 0,
            default=None,
        )

    def is_doubt(self, finding: Finding) -> bool:
        """Whether it keeps the comparison from passing. A case that neither side could run is no doubt."""
        if finding.suspect or finding.verdict in ("broken", "missing"):
            return True
        if self.new.kind == "trace" and finding.id != PROGRAM:
            return False
        ran = finding.verdict == "inconclusive" or any(
            side and side.status == "ok" for side in self.sides.get(finding.id, ())
        )
        return self.fail_on_inconclusive and ran and finding.verdict not in ("slower", "faster", "same")

    @property
    def exit_code(self) -> int:
        if self.lost or any(finding.verdict == "slower" for finding in self.findings):
            return REGRESSED
        if self.audit and self.audit.exit_code == REGRESSED:
            return REGRESSED
        return CANNOT_VOUCH if any(map(self.is_doubt, self.findings)) or not self.compared else PASSED


def compare(base: Run, new: Run, margins: Margins | None = None, *, fail_on_inconclusive: bool = False) -> Comparison:
    """Judge each case of `new` against `base`."""
    unchanged, whole = 0, (base, new)
    for kind in ("scan", "trace"):
        if (base.kind == kind) != (new.kind == kind):
            raise UserError(f"{base.name} and {new.name}: a {kind} can be compared only with another {kind}")
    pairing, looks = base.settings.get("pairing"), base.settings.get("looks")
    in_turns = pairing is not None and pairing == new.settings.get("pairing")
    if new.kind == "scan":
        base, new, unchanged = changed_functions(base, new)
    elif new.kind == "trace":
        base, new = paired_parts(base, new)
    elif new.is_timed and not in_turns:  # twins differ on an axis by design, and so do audits of two architectures
        base, new = with_true_ids([base, new])
    sides = {case_id: (_as_read_today(first, second), second) for case_id, first, second in matched(base, new)}
    pairs = [(first, second) for first, second in sides.values() if first and second and _comparable(first, second)]
    timed = [(first, second) for first, second in pairs if first.samples and second.samples]
    timed = [pair for pair in timed if new.kind != "trace" or pair[0].case.id == PROGRAM]  # its parts only explain it
    environment = differences(base.environment, new.environment)
    rule = Rule(
        alpha=FALSE_ALARM_RATE / max(len(timed), 1) / (max(looks, 1) if in_turns and isinstance(looks, int) else 1),
        margins=margins or Margins(),
        paired=in_turns,
        drift={} if in_turns else _drift(base, new),
        environment=environment,
        kind=new.kind,
        steps_drift={} if in_turns else _drift(base, new, steps_of),
        loaded=not in_turns and any(run.settings.get("load") for run in (base, new)),
    )
    findings = [judge(case_id, *pair, rule) for case_id, pair in sides.items()]
    lost = [first.case.id for first, second in pairs if lost_native(first, second)]
    lost += [each.id for each in findings if each.verdict == "slower" and new.kind == "scan"]
    lost += explain(findings, sides, *whole) if new.kind == "trace" else []
    return Comparison(
        base=whole[0],
        new=whole[1],
        findings=findings,
        lost_native=lost,
        # A fact that one side did not record, such as the GPU of a CPU-only run, is not different hardware.
        hardware=[each for each in differences(base.hardware, new.hardware) if each.base and each.new],
        environment=environment,
        notes=[
            *_on_runs(*whole, timed),
            *_notes(findings, timed, rule),
            *rule.margins.mistakes(sides if timed else rule.margins.by_pattern),
        ],
        fail_on_inconclusive=fail_on_inconclusive,
        lost_atomicity=[first.case.id for first, second in pairs if lost_atomicity(first, second)],
        sides=sides,
        unchanged=unchanged,
    )


def _as_read_today(base: Measurement | None, new: Measurement | None) -> Measurement | None:
    """An earlier release may have taken the very same instructions for another mechanism."""
    if base and new and base.code and (code := new.code) and code != base.code and code.listing == base.code.listing:
        is_confirmed = code.listing and classify(code.isa, code.listing.splitlines()) == code.mechanism
        return replace(base, code=code) if is_confirmed else base
    return base


def _comparable(base: Measurement, new: Measurement) -> bool:
    return base.status == new.status == "ok" and not unlike(base, new)


def _on_runs(base: Run, new: Run, timed: list[tuple[Measurement, Measurement]]) -> Iterator[str]:
    if base.name and os.path.realpath(base.name) == os.path.realpath(new.name):
        yield "warning: base and new are the same file, so this tests nothing"
    elif timed and all(first.samples == second.samples for first, second in timed):
        yield "warning: base and new hold the very same samples, as copies of the same file do"
    if base.settings.get("recorded") != new.settings.get("recorded"):
        yield "warning: the traces did not record the same things, so only the programs' times are compared"
    if busy := [side for side, run in (("the baseline", base), ("the new run", new)) if run.settings.get("load")]:
        yield f"other work kept the cores busy during {' and '.join(busy)}"
    cards = {run.settings.get("card") for run in (base, new)}
    if len(cards) > 1 and all(cards) and base.hardware.get("gpu") == new.hardware.get("gpu"):
        yield "the runs used two different GPUs of one model; those can differ by a few percent, their hosts by more"
    if new.kind == "scan" and (linked := ", ".join(each.id for each in new.linked)):
        yield f"linked, but not scanned and so not compared: {linked}; `atomics scan --follow` takes them in"


def _drift(base: Run, new: Run, figure: Callable[[Sample], float] = attrgetter("seconds")) -> dict[str, float]:
    def times(samples: list[Sample]) -> list[float]:
        return [figure(sample) for sample in samples if figure(sample) and not sample.disturbed]

    sides = {key: (times(samples), times(new.controls.get(key, []))) for key, samples in base.controls.items()}
    return {key: independent(*pair).ratio for key, pair in sides.items() if all(pair)}


def _notes(findings: list[Finding], timed: list[tuple[Measurement, Measurement]], rule: Rule) -> Iterator[str]:
    counts = [min(len(first.usable), len(second.usable)) for first, second in timed]
    asked = rule.margins.everywhere
    if any(each.low is not None for each in findings):
        margin = f"margin {100 * (DEFAULT_MARGIN if asked is None else asked):g}%"
        looks = " and looks; the sides took turns" if rule.paired else ""
        yield f"{margin}; intervals are corrected for the number of cases{looks}"
        yield "times are geometric means of the processes that the interval uses; `atomics show` gives medians"
    if own := sum(rule.margins.of(first.case.id) != asked for first, _ in timed):
        yield f"pyproject.toml sets the margin of {own:,} of the cases"
    if 1 in counts:
        margin = f"{100 * (ONE_PROCESS_MARGIN if asked is None else asked):g}%"
        yield f"one process cannot tell noise from change; the margin of such cases is {margin}"
    if moves := [
        f"the {k} control moved by {r - 1:+.0%}" for k, r in rule.drift.items() if abs(r - 1) >= NOTABLE_DRIFT
    ]:
        yield f"the machine drifted: {' and '.join(moves)}, which widens the intervals"
    if max(counts, default=0) > 1 and not rule.paired and not rule.drift:
        yield "no control was measured on both sides, so drift of the machine looks like change"
