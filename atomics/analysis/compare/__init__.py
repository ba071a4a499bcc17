"""Two runs, case by case."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from atomics.analysis.compare.timing import Rule
from atomics.analysis.compare.verdicts import judge
from atomics.analysis.evidence import Difference, differences, lost_native
from atomics.analysis.margins import DEFAULT_MARGIN, ONE_PROCESS_MARGIN, Margins
from atomics.analysis.statistics import independent
from atomics.model import Finding, Measurement, Run, Sample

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

    @property
    def hardware_differs(self) -> bool:
        return bool(self.hardware)

    @property
    def compared(self) -> int:
        """How many cases could have been called slower."""
        return sum(each.verdict in ("slower", "faster", "same") or each.margin is not None for each in self.findings)

    @property
    def exit_code(self) -> int:
        verdicts = {finding.verdict for finding in self.findings}
        if "slower" in verdicts or self.lost_native:
            return REGRESSED
        doubts = {"broken", "missing", *(["inconclusive"] if self.fail_on_inconclusive else [])}
        return CANNOT_VOUCH if verdicts & doubts or not self.compared else PASSED


def compare(base: Run, new: Run, margins: Margins | None = None, *, fail_on_inconclusive: bool = False) -> Comparison:
    """Judge each case of `new` against `base`."""
    before = {each.case.id: each for each in base.measurements}
    after = {each.case.id: each for each in new.measurements}
    pairs = [(each, after[case_id]) for case_id, each in before.items() if _comparable(each, after.get(case_id))]
    timed = [(first, second) for first, second in pairs if first.samples and second.samples]
    pairing, looks = base.settings.get("pairing"), base.settings.get("looks")
    in_turns = pairing is not None and pairing == new.settings.get("pairing")
    environment = differences(base.environment, new.environment)
    rule = Rule(
        alpha=FALSE_ALARM_RATE / max(len(timed), 1) / (max(looks, 1) if in_turns and isinstance(looks, int) else 1),
        margins=margins or Margins(),
        paired=in_turns,
        drift={} if in_turns else _drift(base, new),
        environment=environment,
        kind=new.kind,
    )
    findings = [judge(case_id, before.get(case_id), after.get(case_id), rule) for case_id in before | after]
    return Comparison(
        base=base,
        new=new,
        findings=findings,
        lost_native=[first.case.id for first, second in pairs if lost_native(first, second)],
        # A fact that one side did not record, such as the GPU of a CPU-only run, is not different hardware.
        hardware=[each for each in differences(base.hardware, new.hardware) if each.base and each.new],
        environment=environment,
        notes=list(_notes(findings, timed, rule)),
        fail_on_inconclusive=fail_on_inconclusive,
    )


def _comparable(base: Measurement, new: Measurement | None) -> bool:
    return new is not None and base.status == new.status == "ok" and base.case.version == new.case.version


def _drift(base: Run, new: Run) -> dict[str, float]:
    def times(samples: list[Sample]) -> list[float]:
        return [sample.seconds for sample in samples if not sample.disturbed]

    sides = {key: (times(samples), times(new.controls.get(key, []))) for key, samples in base.controls.items()}
    return {key: independent(*pair).ratio for key, pair in sides.items() if all(pair)}


def _notes(findings: list[Finding], timed: list[tuple[Measurement, Measurement]], rule: Rule) -> Iterator[str]:
    counts = [min(len(first.usable), len(second.usable)) for first, second in timed]
    asked = rule.margins.everywhere
    if any(each.low is not None for each in findings):
        margin = f"margin {100 * (DEFAULT_MARGIN if asked is None else asked):g}%"
        looks = " and looks; the sides took turns" if rule.paired else ""
        yield f"{margin}; intervals are corrected for the number of cases{looks}"
    if own := sum(rule.margins.of(first.case.id) != asked for first, _ in timed):
        yield f"pyproject.toml sets the margin of {own:,} of the cases"
    if 1 in counts:
        margin = f"{100 * (ONE_PROCESS_MARGIN if asked is None else asked):g}%"
        yield f"one process cannot tell noise from change; the margin of such cases is {margin}"
    for key, ratio in rule.drift.items():
        if abs(ratio - 1) >= NOTABLE_DRIFT:
            yield f"the machine drifted: the {key} control moved by {ratio - 1:+.0%}, which widens the intervals"
    if max(counts, default=0) > 1 and not rule.paired and not rule.drift:
        yield "no control was measured on both sides, so drift of the machine looks like change"
