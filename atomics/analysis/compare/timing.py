"""The verdict on a case that both sides timed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import log, log1p

from atomics.analysis.compare.placement import by_placement
from atomics.analysis.evidence import Difference
from atomics.analysis.margins import DEFAULT_MARGIN, ONE_PROCESS_MARGIN, Margins
from atomics.analysis.statistics import Estimate, independent, paired
from atomics.model import Finding, Measurement, RunKind, Verdict

# On shared cores, uncontended atomics moved 1.6 to 1.8 times as far as the cpu control did.
SENSITIVITY = {"cpu": 2}
SUGGESTED_PROCESSES = (8, 16, 32, 64)
# Threads that retry on a GPU finish at different times, so below this much work the cost of an update depends on it.
SETTLED_WORK = 64
UNSETTLED_FACTOR = 1.5


@dataclass(frozen=True)
class Rule:
    """What all the cases of one comparison are judged by."""

    alpha: float  # for one case and one look, already corrected for their number
    margins: Margins = field(default_factory=Margins)
    paired: bool = False  # processes of one number took turns
    drift: Mapping[str, float] = field(default_factory=dict)  # each control's new time over its base time
    environment: Sequence[Difference] = ()
    kind: RunKind = "bench"  # of the new run


def judge_times(finding: Finding, base: Measurement, new: Measurement, rule: Rule) -> None:
    """Fill in the finding's ratio, interval and verdict."""
    estimate = _estimate(base, new, rule)
    drift = {key: rule.drift[key] for key in base.controls if key in new.controls and key in rule.drift}
    if not rule.paired and (placed := by_placement(base.usable, new.usable)):
        estimate, drift["cache line"] = placed
    finding.ratio, finding.verdict = estimate.ratio, "inconclusive"
    if sides := [side for side, each in (("the baseline", base), ("the new run", new)) if each.disturbed]:
        finding.evidence.append(f"the threads never ran together in {' and '.join(sides)}")
        finding.next_step = "measure again on a quieter machine"
        return

    if rule.paired:
        finding.evidence += dict.fromkeys(base.warnings + new.warnings)
    asked = rule.margins.of(finding.id)
    fine = DEFAULT_MARGIN if asked is None else asked
    finding.margin = ONE_PROCESS_MARGIN if asked is None and estimate.processes == 1 else fine
    low, high = estimate.interval(rule.alpha) if estimate.freedom else (estimate.ratio, estimate.ratio)
    as_measured = _by_interval(low, high, finding.margin, fine)

    # What moved a control may have moved the case too, wholly or not at all. The interval covers both.
    excuses = {key: ratio ** SENSITIVITY.get(key, 1) for key, ratio in drift.items()}
    low, high = low / max([1, *excuses.values()]), high / min([1, *excuses.values()])
    finding.verdict = _by_interval(low, high, finding.margin, fine)
    if estimate.freedom:
        finding.low, finding.high = low, high
    if estimate.processes == 1:
        finding.evidence.append("one process cannot tell noise from change")

    if finding.verdict != as_measured:
        key = max(drift, key=lambda name: abs(log(excuses[name])))
        finding.evidence.append(f"the {key} control moved too, by {drift[key] - 1:+.0%}")
        finding.next_step = "measure both sides in turns with `atomics ab`"
    elif finding.verdict in ("slower", "faster") and work_explains(base, new, estimate.shift):
        finding.verdict = "inconclusive"
        finding.evidence.append("the sides did different work, on which the cost of retrying depends")
        finding.next_step = "measure both sides on equal work with `atomics ab`"
    elif estimate.processes == 1:
        finding.next_step = "give a folder of several runs for each side, or more --processes"
    elif finding.verdict == "inconclusive":
        finding.next_step = _what_would_settle(estimate, finding.margin, rule)


def _estimate(base: Measurement, new: Measurement, rule: Rule) -> Estimate:
    if rule.paired:
        partners = {sample.process: sample.seconds for sample in base.usable}
        pairs = [(partners[sample.process], sample.seconds) for sample in new.usable if sample.process in partners]
        if pairs:
            return paired(*zip(*pairs, strict=True))
    return independent([sample.seconds for sample in base.usable], [sample.seconds for sample in new.usable])


def _by_interval(low: float, high: float, margin: float, margin_for_same: float) -> Verdict:
    """The limits are reciprocal, so swapping the sides swaps slower and faster."""
    if low > 1 + margin:
        return "slower"
    if high < 1 / (1 + margin):
        return "faster"
    return "same" if 1 / (1 + margin_for_same) <= low and high <= 1 + margin_for_same else "inconclusive"


def work_explains(base: Measurement, new: Measurement, shift: float) -> bool:
    """Whether different work alone could make a change of this logarithm."""
    retries_on_gpu = base.code and base.code.isa == "sass" and base.mechanism == new.mechanism in ("cas", "lock")
    unsettled = base.work != new.work and min(base.work or 0, new.work or 0) < SETTLED_WORK
    return bool(retries_on_gpu and unsettled and abs(shift) < log(UNSETTLED_FACTOR))


def _what_would_settle(estimate: Estimate, margin: float, rule: Rule) -> str:
    distance = abs(abs(estimate.shift) - log1p(margin))
    for processes in SUGGESTED_PROCESSES:
        if processes > estimate.processes and estimate.reach(rule.alpha, processes) < distance:
            return "give it a larger --budget" if rule.paired else f"about {processes} --processes should settle it"
    return f"too noisy for this margin: widen it, or use {'a quieter machine' if rule.paired else '`atomics ab`'}"
