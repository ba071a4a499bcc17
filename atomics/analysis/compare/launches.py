"""Verdicts from one execution: on each kernel and region by its time for each launch, and on the program by them all.

The blocks of an execution stand in for processes, and the kernels that did not change for controls.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from math import log, log1p

from atomics.analysis.compare.explaining import IN_TURNS, NOTABLE_ADJUSTMENT, described
from atomics.analysis.compare.paces import Pace, Paces
from atomics.analysis.compare.timing import Rule
from atomics.analysis.equal_work import counts_agree, launches_of, start_weighs_unequally, work_done
from atomics.analysis.judge import constants
from atomics.analysis.judge.allow import LAUNCHES, Allowance, Influence, control_moved
from atomics.analysis.judge.constants import DEFAULT_MARGIN, MEAN_ALLOWANCE, ONE_PROCESS_MARGIN, OTHER_KERNELS, WAITING
from atomics.analysis.judge.decide import Judgement, Standard, judged
from atomics.analysis.judge.drift import drift_among
from atomics.analysis.judge.estimate import Family, estimate
from atomics.analysis.margins import Margins
from atomics.analysis.statistics import Estimate, ratio_of
from atomics.model import Finding, Measurement, Run
from atomics.model.parts import OWN, PROGRAM, is_excerpt
from atomics.profile.ledger import Key

LEAST_JUDGED = 0.01  # of the program's time
LEAST_COVERED = 0.8  # likewise: what the launches must span, for their pace to be the program's
LEAST_UNLIKE = 0.05  # likewise: the launches that one excerpt has beyond the other, for their work to differ
NO_MEASURE = "a window or an unfinished run has no total to compare, and no kernel or region repeats in both traces"
CORRECTED = "its threads waited for a processor {} than in the baseline, and its time is corrected for that"
NO_WITNESS = "no steady kernel on the host shows how the host drifted"

Sides = Mapping[str, tuple[Measurement | None, Measurement | None]]
Pairs = Mapping[str, tuple[Measurement, Measurement]]


@dataclass(frozen=True)
class _Subject:
    """A part or the program, with all that was measured of its change."""

    finding: Finding
    base: Measurement
    new: Measurement
    pace: Pace
    more_launches: float  # the logarithm of their ratio, at equal work

    @property
    def total(self) -> float:
        """The logarithm of the ratio of its whole times, with nothing trimmed or corrected."""
        return log((self.new.seconds or 1) / (self.base.seconds or 1))


def judge_by_launches(findings: list[Finding], sides: Sides, base: Run, new: Run, rule: Rule) -> None:
    """Where the blocks allow it, their verdicts take the place of those on the totals."""
    pairs = {key: (first, second) for key, (first, second) in sides.items() if first and second}
    if PROGRAM not in pairs or not all(each.seconds for each in pairs[PROGRAM]):
        return
    of_excerpts = is_excerpt(base) or is_excerpt(new)
    if of_excerpts and not (work_done(base) and work_done(new)):
        findings[:] = [Finding(PROGRAM, "incomparable", evidence=[NO_MEASURE], next_step="trace whole executions")]
        return
    if base.trace and new.trace and len(pairs[PROGRAM][1].samples) == 1 and not rule.paired:
        paces = Paces(base, new)
        subjects = list(_subjects(findings, pairs, paces, (base, new)))
        _Court(paces, rule.margins, len(subjects), of_excerpts).decide(subjects)
    program = findings[0]
    unlike = of_excerpts and _unlike_launches(pairs)
    if not program.blocks and start_weighs_unequally(base, new):
        unlike = unlike or "the start weighs more in one, and no blocks of a single execution tell the rest from it"
    if unlike:
        program.verdict, program.suspect, program.could_hide = "inconclusive", True, None
        program.evidence = [f"the two did not do the same work: {unlike}"]
        program.next_step = "trace the same phase of both, longer windows, or whole executions"


def _subjects(findings: list[Finding], pairs: Pairs, paces: Paces, runs: tuple[Run, Run]) -> Iterator[_Subject]:
    wholes = [each.seconds or 0 for each in pairs[PROGRAM]]
    known = [{_key(each): each.seconds for each in run.measurements} for run in runs]
    for finding in (each for each in findings[1:] if each.id in pairs):
        base, new = pair = pairs[finding.id]
        is_single = all(own.get(_key(each)) == each.seconds for own, each in zip(known, pair, strict=True))  # no sum
        is_large = any((each.seconds or 0) >= LEAST_JUDGED * whole for each, whole in zip(pair, wholes, strict=True))
        if is_single and is_large and all(map(launches_of, pair)) and (pace := paces.of_part(_key(base), _key(new))):
            yield _Subject(finding, base, new, pace, log(launches_of(new) / launches_of(base)))
    units = [pair for pair in _units(pairs) if pair[0].seconds and all(map(launches_of, pair))]
    costs = {_key(each): (base.seconds or 0) / launches_of(base) for base, new in units for each in (base, new)}
    is_told = paces.covered >= LEAST_COVERED or any(map(is_excerpt, runs))  # whose totals would tell still less
    if is_told and (pace := paces.of_program(costs)):
        before, after = (
            sum(costs[_key(each)] * launches_of(each) for each in side) for side in zip(*units, strict=True)
        )
        yield _Subject(findings[0], *pairs[PROGRAM], pace, log(after / before))


class _Court:
    """What the subjects of one comparison are judged by."""

    def __init__(self, paces: Paces, margins: Margins, subjects: int, of_excerpts: bool) -> None:
        self._margins, self._of_excerpts = margins, of_excerpts
        self._alpha = constants.FALSE_ALARM_RATE / max(subjects, 1)
        self._shares = paces.shares
        found = {key: pace for key in self._shares if (pace := paces.of_part(key, key))}
        kind = "kernel" if any(kind == "kernel" for kind, _ in found) else "region"
        noises = {key: (estimate(pace.fit, Family(drift=0)), pace.on_gpu) for key, pace in found.items()}
        self._witnesses = {
            key: own for key, own in noises.items() if key[0] == kind and own[0].error <= constants.STEADY_WITNESS
        }

    def decide(self, subjects: list[_Subject]) -> None:
        """Twice, since a part that changed is no witness to the others' drift."""
        changed = [_key(each.new) for each in subjects if self._judgement(each, ()).is_change]
        for subject in subjects:
            self._record(subject, self._judgement(subject, changed), bool(self._others(subject, changed)))

    def _others(self, subject: _Subject, changed: Collection[Key]) -> list[Estimate]:
        """Those on its own side of the bus. Regions and the program are the host's."""
        unfit, on_gpu = {_key(subject.new), *changed}, subject.pace.on_gpu
        others = {key: found for key, (found, side) in self._witnesses.items() if side == on_gpu and key not in unfit}
        # The briefest kernels feel what the long ones do not, such as a cold cache, and so are the last resort.
        return [others[key] for key in others if self._shares[key] >= constants.LEAST_WITNESS] or [*others.values()]

    def _judgement(self, subject: _Subject, changed: Collection[Key]) -> Judgement:
        fit, others = subject.pace.fit, self._others(subject, changed)
        drift = drift_among(others, constants.GPU_KERNEL_DRIFT if subject.pace.on_gpu else constants.HOST_KERNEL_DRIFT)
        found = estimate(fit, drift.family(fit))
        influences = [control_moved(WAITING, fit.unmet, subject.new)]
        if not self._of_excerpts:  # both did the whole job, so more launches take longer
            found = replace(found, shift=found.shift + subject.more_launches)
        elif not counts_agree(launches_of(subject.base), launches_of(subject.new)):  # each may do more, or less
            influences.append(Influence(LAUNCHES, subject.more_launches, *sorted((0, -subject.more_launches))))
        asked = self._margins.of(subject.finding.id)
        fine = Standard(self._alpha, *[DEFAULT_MARGIN if asked is None else asked] * 2)
        wide = replace(fine, margin=ONE_PROCESS_MARGIN) if asked is None else fine
        shown = judged(found, Allowance(influences), wide)  # beyond that margin, no drift is an excuse
        if others and not (shown.is_change and asked is None):
            shown = judged(
                found, Allowance([*influences, control_moved(OTHER_KERNELS, drift.common, subject.new)]), fine
            )
        return self._held_to_total(subject, shown, wide)

    def _held_to_total(self, subject: _Subject, shown: Judgement, wide: Standard) -> Judgement:
        """The blocks leave out the start, the end and their own extremes. So the whole time has to agree."""
        total = subject.total - subject.pace.fit.adjustment
        if self._of_excerpts and subject.finding.id != PROGRAM:
            total -= subject.more_launches
        margin, room = log1p(shown.standard.margin_for_same), log1p(shown.standard.margin_for_same + MEAN_ALLOWANCE)
        agrees = {
            "slower": total > margin,
            "faster": total < -margin,
            "same": abs(total) <= room and subject.pace.fit.adjustment <= room,
            "inconclusive": False,
        }
        of_total = replace(shown.estimate, shift=total)
        if not agrees[shown.verdict]:
            by_total = judged(of_total, Allowance(), wide)
            if by_total.is_change and not self._of_excerpts:
                return by_total
            shown = replace(shown, verdict="inconclusive")
        is_whole_program = subject.finding.id == PROGRAM and not self._of_excerpts  # whose time is what the user saw
        if is_whole_program and judged(of_total, shown.allowance, shown.standard).verdict != shown.verdict:
            shown = replace(shown, verdict="inconclusive")
        return replace(shown, estimate=of_total) if is_whole_program else shown

    def _record(self, subject: _Subject, shown: Judgement, has_witness: bool) -> None:
        finding, fit, ratio = subject.finding, subject.pace.fit, shown.estimate.ratio
        finding.verdict, finding.judged, finding.margin = shown.verdict, True, shown.standard.margin
        finding.ratio, (finding.low, finding.high) = ratio, shown.interval
        finding.blocks, finding.detectable = fit.processes, shown.detectable
        # The times are those of the side that waited less for a processor.
        before = (
            (subject.base.seconds or 0) if fit.adjustment >= -NOTABLE_ADJUSTMENT else (subject.new.seconds or 0) / ratio
        )
        finding.base_seconds, finding.new_seconds = before, before * ratio
        is_program, measured = finding.id == PROGRAM, ratio_of(subject.total)
        finding.added_seconds = before * (ratio - 1) * (1 if is_program else subject.new.counters.get(OWN, 0))
        if not is_program:
            return
        is_open = finding.verdict == "inconclusive"
        finding.suspect = finding.verdict != "slower" and self._margins.is_large(PROGRAM, max(ratio, measured))
        finding.could_hide = max(shown.could_hide, measured) if is_open or finding.suspect else None
        finding.next_step = IN_TURNS if finding.could_hide else None
        finding.evidence = list(_remarks(subject, shown, has_witness))


def _remarks(subject: _Subject, shown: Judgement, has_witness: bool) -> Iterator[str]:
    adjustment = subject.pace.fit.adjustment
    if abs(adjustment) > NOTABLE_ADJUSTMENT:
        yield CORRECTED.format("longer" if adjustment > 0 else "less")
    if abs(subject.total - shown.estimate.shift) > log1p(DEFAULT_MARGIN):
        yield f"uncorrected, and with its start and its slowest blocks, it took {ratio_of(subject.total):.3g}x as long"
    if not has_witness:
        yield f"{NO_WITNESS}, so the margin is {shown.standard.margin:.0%}"
    elif (influence := shown.allowance.largest()) and abs(influence.move) > log1p(DEFAULT_MARGIN) / 2:
        yield described(influence)


def _units(pairs: Pairs) -> list[tuple[Measurement, Measurement]]:
    """The parts whose launches are the program's work: its kernels, or else its regions."""
    counted = [pair for pair in pairs.values() if any(map(launches_of, pair))]
    kernels = [pair for pair in counted if pair[1].case.family == "kernel"]
    return kernels or [pair for pair in counted if pair[1].case.family == "region"]


def _unlike_launches(pairs: Pairs) -> str | None:
    """The part whose launches keep least in step with the others', if that matters to the program's time."""

    def surplus(pair: tuple[Measurement, Measurement]) -> float:
        fewer, more = sorted(pair, key=launches_of)
        is_alike = counts_agree(launches_of(fewer), launches_of(more))
        return 0 if is_alike else (more.seconds or 0) * (1 - launches_of(fewer) / launches_of(more))

    units = _units(pairs)
    if sum(map(surplus, units)) < LEAST_UNLIKE * max(each.seconds or 0 for each in pairs[PROGRAM]):
        return None
    base, new = max(units, key=surplus)
    counts = f"{launches_of(base):,.0f} to {launches_of(new):,.0f}"
    return f"beside the other launches, those of {new.case.id} went from {counts}"


def _key(part: Measurement) -> Key:
    return part.case.family, str(part.case.params.get("name"))
