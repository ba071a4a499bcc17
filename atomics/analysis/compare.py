"""Two runs, case by case."""

from dataclasses import dataclass

from atomics.analysis.evidence import Difference, differences, lost_native
from atomics.analysis.verdicts import Rule, judge
from atomics.model import Finding, Measurement, Run

FALSE_ALARM_RATE = 0.05  # for a whole comparison, shared equally between its cases (Bonferroni)
PASSED, REGRESSED, CANNOT_VOUCH = 0, 1, 3


@dataclass(frozen=True)
class Comparison:
    base: Run
    new: Run
    margin: float | None  # as asked for
    findings: list[Finding]
    lost_native: list[str]  # case ids; a regression whatever their times say
    hardware: list[Difference]
    environment: list[Difference]

    @property
    def hardware_differs(self) -> bool:
        return bool(self.hardware)

    @property
    def compared(self) -> int:
        """How many cases could have been called slower."""
        return sum(each.verdict in ("slower", "faster", "same") or each.low is not None for each in self.findings)

    @property
    def exit_code(self) -> int:
        verdicts = {finding.verdict for finding in self.findings}
        if "slower" in verdicts or self.lost_native:
            return REGRESSED
        return CANNOT_VOUCH if verdicts & {"broken", "missing"} or not self.compared else PASSED


def compare(base: Run, new: Run, margin: float | None = None) -> Comparison:
    """`margin` is the change that does not count, as a fraction."""
    before = {each.case.id: each for each in base.measurements}
    after = {each.case.id: each for each in new.measurements}
    pairs = [(each, after[case_id]) for case_id, each in before.items() if _comparable(each, after.get(case_id))]
    timed = sum(bool(first.samples and second.samples) for first, second in pairs)
    rule = Rule(FALSE_ALARM_RATE / max(timed, 1), margin)
    return Comparison(
        base=base,
        new=new,
        margin=margin,
        findings=[judge(case_id, before.get(case_id), after.get(case_id), rule) for case_id in before | after],
        lost_native=[first.case.id for first, second in pairs if lost_native(first, second)],
        # A fact that one side did not record, such as the GPU of a CPU-only run, is not different hardware.
        hardware=[each for each in differences(base.hardware, new.hardware) if each.base and each.new],
        environment=differences(base.environment, new.environment),
    )


def _comparable(base: Measurement, new: Measurement | None) -> bool:
    return new is not None and base.status == new.status == "ok" and base.case.version == new.case.version
