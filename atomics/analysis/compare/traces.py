"""Two traces: the verdict on the program, and its parts ranked by the seconds that they add to it."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf

from atomics.analysis.compare.causes import Causes, count_ratio
from atomics.analysis.compare.timing import Rule, judge_times
from atomics.analysis.margins import DEFAULT_MARGIN, LARGE
from atomics.model import Finding, Measurement, Run
from atomics.model.parts import OWN, PROGRAM, SHARED, START_UPS, SYSTEM, ran_on_gpu

PART_ALPHA = 0.05  # not corrected for their number: parts explain the program's verdict, and do not make it
CHANGED = ("slower", "faster")
NOT_THE_PROGRAM = "it took longer, but the program was not found slower"

Sides = Mapping[str, tuple[Measurement | None, Measurement | None]]


def judge_part(finding: Finding, base: Measurement, new: Measurement, rule: Rule) -> None:
    """By its own times alone. `explain` then weighs it against the program."""
    finding.evidence, finding.moved = [], []
    if finding.id == PROGRAM:
        judge_times(finding, base, new, rule)
        finding.added_seconds = _change(finding)
        return
    if base.samples and new.samples:
        judge_times(finding, base, new, replace(rule, alpha=PART_ALPHA))
        finding.evidence, finding.next_step, finding.could_hide, finding.suspect = [], None, None, False
    else:
        finding.verdict, finding.judged = "slower" if new.samples else "faster", True
    finding.added_seconds = _change(finding, base.counters.get(OWN, 0), new.counters.get(OWN, 0))


def explain(findings: list[Finding], sides: Sides, base: Run, new: Run) -> list[str]:
    """Give the parts their causes and put them in order, behind the program. The result is those that lost a native."""
    if not findings[1:]:
        return []
    program, *parts = findings
    pairs = {key: (first, second) for key, (first, second) in sides.items() if first and second}
    if program.verdict in CHANGED:
        _share_out_waiting(program, parts, pairs)
    net, causes = sum(each.added_seconds or 0 for each in parts), Causes(base, new)
    lost = [each.id for each in parts if causes.name(each, *pairs[each.id])]
    for each in parts:
        if each.verdict == "slower" and program.verdict != "slower" and not _stands_alone(each, program, net):
            each.verdict, each.moved = "inconclusive", [NOT_THE_PROGRAM]
            each.evidence.append(NOT_THE_PROGRAM)
        if each.verdict != "slower" and causes.fails_anew(*pairs[each.id]):
            each.verdict = "broken"
    findings[1:] = sorted(parts, key=lambda each: (each.verdict != "slower", -(each.added_seconds or 0)))
    return lost


def explained_share(findings: list[Finding]) -> float | None:
    """Of the program's change, by the parts that were found to have changed."""
    if not findings or findings[0].verdict not in CHANGED or not findings[0].added_seconds:
        return None
    return sum(each.added_seconds or 0 for each in findings[1:] if each.verdict in CHANGED) / findings[0].added_seconds


def _change(finding: Finding, base_share: float = 1, new_share: float = 1) -> float:
    return (finding.new_seconds or 0) * new_share - (finding.base_seconds or 0) * base_share


def _stands_alone(finding: Finding, program: Finding, net: float) -> bool:
    """Where the program's own time is too noisy to tell, a large change of a large part still counts."""
    least = (program.base_seconds or 0) * DEFAULT_MARGIN
    is_large = (finding.low or finding.ratio or inf) >= LARGE and min(finding.added_seconds or 0, net) >= least
    within_margin = (finding.added_seconds or 0) < (program.base_seconds or 0) * (finding.margin or 0) and finding.low
    return program.verdict == "inconclusive" and is_large and not within_margin and not finding.id.endswith(START_UPS)


def _share_out_waiting(
    program: Finding, parts: list[Finding], pairs: Mapping[str, tuple[Measurement, Measurement]]
) -> None:
    """A wait for a slower kernel is that kernel's. Only what no part's own time explains is left for the waits."""
    sign = 1 if program.verdict == "slower" else -1
    waited = {
        each.id: sign * _change(each, *(side.counters.get(SHARED, 0) for side in pairs[each.id])) for each in parts
    }
    changed = [each for each in parts if each.verdict in CHANGED]
    explained = sign * sum(each.added_seconds or 0 for each in changed)
    on_gpu = sign * sum(e.added_seconds or 0 for e in parts if ran_on_gpu(pairs[e.id][1]))
    left = min(sign * (program.added_seconds or 0) - explained, sum(waited.values()) - on_gpu)

    def priority(each: Finding) -> tuple[bool, bool, float]:
        """A call that is made more often is a cause in its own right."""
        return count_ratio(*pairs[each.id]) is None, not each.id.endswith(SYSTEM), -waited[each.id]

    for each in sorted((each for each in changed if each.verdict == program.verdict), key=priority):
        claim = max(0, min(left, waited[each.id]))
        each.added_seconds, left = (each.added_seconds or 0) + sign * claim, left - claim
