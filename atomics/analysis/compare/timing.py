"""The verdict on a case that both sides timed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import log, log1p

from atomics.analysis.compare.floors import (
    clock_of,
    floor_of,
    has_floor,
    has_rounds,
    steps_of,
    summed_up,
    upper_quartile,
)
from atomics.analysis.compare.placement import GAP, by_placement
from atomics.analysis.evidence import Difference
from atomics.analysis.margins import DEFAULT_MARGIN, ONE_PROCESS_MARGIN, Margins
from atomics.analysis.statistics import Estimate, against_steady, independent, paired, ratio_of
from atomics.model import Finding, Measurement, RunKind, Verdict

# On shared cores, uncontended atomics moved 1.6 to 1.8 times as far as the cpu control did, if it was not the clock.
SENSITIVITY = {"cpu": 2}
# Where the cores were measured to lie further apart, unchanged cases took up to 3.5 times as long.
MODEST_BY_PLACEMENT, MOST_BY_PLACEMENT = 4, 7
CLOCK, NOTABLE_CLOCK = "clock", 0.01
LOAD = "other work shared the cores"
BY_LOAD = 1.5  # through a core's other hardware thread or its cache, where no control feels it
SUGGESTED_PROCESSES = (8, 16, 32, 64)
# Threads that retry on a GPU finish at different times, so below this much work the cost of an update depends on it.
SETTLED_WORK = 64
UNSETTLED_FACTOR = 1.5
SLOW_SHARE = 0.2  # of a case's false-alarm rate, for its slower rounds
LEAST_IN_SOME_ROUNDS = 1.5  # a busy machine alone moves those by less


@dataclass(frozen=True)
class Rule:
    """What all the cases of one comparison are judged by."""

    alpha: float  # for one case and one look, already corrected for their number
    margins: Margins = field(default_factory=Margins)
    paired: bool = False  # processes of one number took turns
    drift: Mapping[str, float] = field(default_factory=dict)  # each control's new time over its base time
    environment: Sequence[Difference] = ()
    kind: RunKind = "bench"  # of the new run
    loaded: bool = False  # either run was made beside other work
    steps_drift: Mapping[str, float] = field(default_factory=dict)  # as `drift`, without what the clock did
    floors: bool = False  # are what is judged
    baseline_noise: bool = False  # is all that counts as noise


def judge_times(finding: Finding, base: Measurement, new: Measurement, rule: Rule) -> None:
    """Fill in the finding's ratio, interval and verdict.

    Where noise only adds time, each process's fastest rounds are the sharpest figure. They are blind to a slowdown that
    hits only some rounds, so the median and the slower rounds are judged as well.
    """
    if not (has_rounds(base) and has_rounds(new)):
        _judge_medians(finding, base, new, rule)
        return
    typical, floor, slow = (replace(finding, evidence=[]) for _ in range(3))
    with_floor = has_floor(base) and has_floor(new)
    shared = replace(rule, alpha=rule.alpha * (1 - SLOW_SHARE) / (1 + with_floor))
    _judge_medians(typical, base, new, shared)
    chosen = typical
    if with_floor and typical.verdict != "slower":
        floor.evidence.append("times are of each process's fastest rounds")
        _judge_medians(floor, summed_up(base, floor_of), summed_up(new, floor_of), replace(shared, floors=True))
        is_level = (typical.ratio or 1) <= 1 + 2 * (typical.margin or 0) and not typical.suspect
        chosen = floor if floor.verdict == "slower" or (typical.verdict == "inconclusive" and is_level) else typical
    if chosen.verdict != "slower":
        slow.evidence.append("some rounds got slower; times are upper quartiles of rounds")
        # A GPU's few rounds repeat so closely that the spread which such a slowdown brings is no reason for doubt.
        on_gpu = base.controls == new.controls == ["gpu"] and not rule.paired
        slow_rule = replace(rule, alpha=rule.alpha * SLOW_SHARE, baseline_noise=on_gpu)
        _judge_medians(slow, summed_up(base, upper_quartile), summed_up(new, upper_quartile), slow_rule)
        chosen = slow if slow.verdict == "slower" and (slow.ratio or 0) >= LEAST_IN_SOME_ROUNDS else chosen
    vars(finding).update(vars(chosen) | {"evidence": finding.evidence + chosen.evidence})


def _judge_medians(finding: Finding, base: Measurement, new: Measurement, rule: Rule) -> None:
    estimate = overall = _estimate(base, new, rule)
    drift = {key: rule.drift[key] for key in base.controls if key in new.controls and key in rule.drift}
    if rule.floors:
        estimate, clock = _at_equal_clock(base, new, rule)
        if abs(estimate.shift - overall.shift) > NOTABLE_CLOCK:
            finding.evidence.append("the core's clock differed, so the new time is given at the baseline's")
        overall = estimate
        drift = {key: clock * rule.steps_drift[key] if key in rule.steps_drift else r for key, r in drift.items()}
        drift[CLOCK] = clock
    drift |= {LOAD: BY_LOAD} if rule.loaded and "cpu" in base.controls else {}
    if not rule.paired and (placed := by_placement(base.usable, new.usable)):
        estimate, drift["cache line"] = placed
    finding.ratio = estimate.ratio
    if len(base.samples) > 1 or len(new.samples) > 1:  # the times that this ratio is of, and not the medians
        finding.base_seconds, finding.new_seconds = ratio_of(estimate.base), ratio_of(estimate.base + estimate.shift)
    if estimate != overall:
        finding.evidence.append("times are of processes whose cores lay equally far apart")
    if sides := [side for side, each in (("the baseline", base), ("the new run", new)) if each.disturbed]:
        finding.evidence.append(f"the threads never ran together in {' and '.join(sides)}")
        finding.verdict, finding.next_step = "inconclusive", "measure again on a quieter machine"
    else:
        _by_estimate(finding, estimate, drift, rule, work_explains(base, new, estimate.shift))
    medians = (new.seconds or 0) / (base.seconds or 1)
    # Processes that lay equally far apart are evidence. It cannot outweigh more than placement was ever seen to do.
    largest = max(estimate.ratio, medians if estimate == overall or medians > MOST_BY_PLACEMENT else 0)
    modest = drift.get("cache line", 1) > GAP and largest < MODEST_BY_PLACEMENT
    if finding.verdict != "slower" and rule.margins.is_large(finding.id, largest) and not modest:
        finding.verdict, finding.suspect = "inconclusive", True
        finding.could_hide = max(finding.could_hide or 0, largest)
        if largest > estimate.ratio:
            finding.evidence.append(f"the medians of all processes are {largest:.3g}x apart")


def _at_equal_clock(base: Measurement, new: Measurement, rule: Rule) -> tuple[Estimate, float]:
    """The estimate for floors, and the factor of the clock's move that is still in it.

    Turbo moves the fastest rounds far more than all else does. A case follows the clock as far as its processes agree
    better in steps than their clocks do. That is known only over the range of clocks that one run met.
    """
    in_seconds, in_steps, clocks = (
        _estimate(summed_up(base, figure), summed_up(new, figure), rule) for figure in (floor_of, steps_of, clock_of)
    )
    follows = 1 - in_steps.error / clocks.error if clocks.error > in_steps.error else 0
    met = max(log(max(own) / min(own)) for own in ([*map(clock_of, side.usable)] for side in (base, new)))
    moved = in_seconds.shift - in_steps.shift
    known = follows * max(-met, min(moved, met))
    return replace(in_seconds, shift=in_seconds.shift - known, error=in_steps.error), ratio_of(moved - known)


def _by_estimate(finding: Finding, estimate: Estimate, drift: dict[str, float], rule: Rule, other_work: bool) -> None:
    finding.judged = True
    asked = rule.margins.of(finding.id)
    fine = DEFAULT_MARGIN if asked is None else asked
    finding.margin = ONE_PROCESS_MARGIN if asked is None and estimate.processes == 1 else fine
    low, high = estimate.interval(rule.alpha) if estimate.freedom else (estimate.ratio, estimate.ratio)
    as_measured = _by_interval(low, high, finding.margin, fine)

    # What moved a control may have moved the case too, wholly or not at all. The interval covers both.
    beyond = {} if rule.floors else {key: power - 1 for key, power in SENSITIVITY.items()}
    excuses = {key: r * rule.steps_drift.get(key, r) ** beyond.get(key, 0) for key, r in drift.items()}
    # A CAS loop can be slower between near cores than between far ones, and other work can help or hinder.
    either_way = [
        max(r, 1 / r) for key, r in drift.items() if key == LOAD or (key == "cache line" and max(r, 1 / r) > GAP)
    ]
    low /= max([1, *excuses.values(), *either_way])
    high /= min([1, *excuses.values(), *(1 / each for each in either_way)])
    finding.verdict = _by_interval(low, high, finding.margin, fine)
    if estimate.freedom and not rule.baseline_noise:  # which tests for a change, but does not bound its size
        finding.low, finding.high = low, high
    if estimate.processes == 1:
        finding.evidence.append("one process cannot tell noise from change")

    if finding.verdict != as_measured:
        key = max(drift, key=lambda name: abs(log(excuses[name])))
        finding.evidence.append(LOAD if key == LOAD else f"the {key} control moved too, by {drift[key] - 1:+.0%}")
        finding.next_step = "measure both sides in turns with `atomics ab`"
    elif finding.verdict in ("slower", "faster") and other_work:
        finding.verdict = "inconclusive"
        finding.evidence.append("the sides did different work, on which the cost of retrying depends")
        finding.next_step = "measure both sides on equal work with `atomics ab`"
    elif estimate.processes == 1:
        folder = "a folder of several runs for each side, or " if not rule.paired else ""
        finding.next_step = f"give {folder}more --processes"
    elif finding.verdict == "inconclusive":
        finding.next_step = _what_would_settle(estimate, finding.margin, rule)
    if finding.verdict == "inconclusive":
        finding.could_hide = high if estimate.freedom else high * (1 + finding.margin)


def _estimate(base: Measurement, new: Measurement, rule: Rule) -> Estimate:
    if rule.paired:
        partners = {sample.process: sample.seconds for sample in base.usable}
        pairs = [(partners[sample.process], sample.seconds) for sample in new.usable if sample.process in partners]
        if pairs:
            return paired(*zip(*pairs, strict=True))
    before, after = ([sample.seconds for sample in side.usable] for side in (base, new))
    return against_steady(before, after) if rule.baseline_noise else independent(before, after, floors=rule.floors)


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
