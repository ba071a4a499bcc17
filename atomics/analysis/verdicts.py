"""The verdict on one case."""

from dataclasses import dataclass

from atomics.analysis.evidence import code_evidence, lost_native
from atomics.analysis.statistics import Estimate, estimate_ratio
from atomics.model import Finding, Measurement, Verdict

DEFAULT_MARGIN = 0.05
# Without an interval the margin alone must absorb the noise, and on shared CPUs 10% does not come close.
ONE_PROCESS_MARGIN = 0.5


@dataclass(frozen=True)
class Rule:
    alpha: float  # for one case, already corrected for their number
    margin: float | None = None  # a fraction; None takes the default that suits the evidence

    def margin_for(self, estimate: Estimate) -> float:
        if self.margin is not None:
            return self.margin
        return ONE_PROCESS_MARGIN if estimate.low is None else DEFAULT_MARGIN


def judge(case_id: str, base: Measurement | None, new: Measurement | None, rule: Rule) -> Finding:
    finding = Finding(case_id, "incomparable")
    finding.base_seconds = base.seconds if base else None
    finding.new_seconds = new.seconds if new else None
    if not (base and new and base.status == new.status == "ok"):
        finding.verdict, finding.next_step = _by_status(base, new)
        finding.evidence = _absences(base, new)
    elif base.case.version != new.case.version:
        finding.evidence = [f"the workload changed from version {base.case.version} to {new.case.version}"]
        finding.next_step = "measure a new baseline"
    else:
        finding.evidence = code_evidence(base, new)
        if base.samples and new.samples:
            _judge_times(finding, base, new, rule)
        else:
            _judge_untimed(finding, base, new)
    return finding


def _by_status(base: Measurement | None, new: Measurement | None) -> tuple[Verdict, str | None]:
    if new and new.status in ("failed", "invalid"):
        return "broken", None
    has_new = new is not None and new.status == "ok"
    if base is None or base.status == "skipped":
        return ("added" if has_new else "incomparable"), None
    return ("broken", "measure a new baseline") if has_new else ("missing", None)


def _absences(base: Measurement | None, new: Measurement | None) -> list[str]:
    if base and new and (base.status, base.reason) == (new.status, new.reason):
        return _absence(base, "both runs")
    return _absence(base, "the baseline") + _absence(new, "the new run")


def _absence(measurement: Measurement | None, side: str) -> list[str]:
    if measurement is None:
        return [f"not in {side}"]
    if measurement.status == "ok":
        return []
    return [f"{measurement.status} in {side}" + (f": {measurement.reason}" if measurement.reason else "")]


def _judge_times(finding: Finding, base: Measurement, new: Measurement, rule: Rule) -> None:
    estimate = estimate_ratio([each.seconds for each in base.usable], [each.seconds for each in new.usable], rule.alpha)
    finding.ratio = estimate.ratio
    if base.disturbed or new.disturbed:
        sides = [side for side, each in (("the baseline", base), ("the new run", new)) if each.disturbed]
        finding.verdict = "inconclusive"
        finding.evidence.append(f"the threads never ran together in {' and '.join(sides)}")
        finding.next_step = "measure again on a quieter machine"
        return
    margin = rule.margin_for(estimate)
    finding.low, finding.high = estimate.low, estimate.high
    finding.verdict = _by_interval(estimate.low or estimate.ratio, estimate.high or estimate.ratio, margin)
    if estimate.low is None:
        finding.evidence.append(f"one process a side cannot tell noise from change; margin {margin * 100:g}%")
    if estimate.low is None or finding.verdict == "inconclusive":
        finding.next_step = "measure with more --processes"


def _by_interval(low: float, high: float, margin: float) -> Verdict:
    """The limits are reciprocal, so swapping the sides swaps slower and faster."""
    upper, lower = 1 + margin, 1 / (1 + margin)
    if low > upper:
        return "slower"
    if high < lower:
        return "faster"
    return "same" if lower <= low and high <= upper else "inconclusive"


def _judge_untimed(finding: Finding, base: Measurement, new: Measurement) -> None:
    if lost_native(base, new):
        finding.verdict = "slower"
    elif base.samples or new.samples:
        finding.verdict = "missing" if base.samples else "added"
        finding.evidence.append(f"not timed in {'the new run' if base.samples else 'the baseline'}")
    elif lost_native(base=new, new=base) and base.mechanism != "plain":
        finding.verdict = "faster"
    elif base.mechanism == new.mechanism and base.mechanism not in (None, "unknown"):
        finding.verdict = "same"
    elif base.mechanism and new.mechanism and base.mechanism != new.mechanism:
        finding.verdict = "inconclusive"  # a change worth listing, but only a timing could rank the two
    else:
        finding.evidence.append("timed on neither side")
