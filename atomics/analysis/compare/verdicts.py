"""The verdict on one case."""

from atomics.analysis.compare.scans import judge_sites
from atomics.analysis.compare.timing import Rule, judge_times
from atomics.analysis.compare.traces import judge_part
from atomics.analysis.evidence import code_evidence, lost_atomicity, lost_native, moved_counters
from atomics.analysis.identity import unlike
from atomics.model import INTERRUPTED, Finding, Measurement, Verdict


def judge(case_id: str, base: Measurement | None, new: Measurement | None, rule: Rule) -> Finding:
    """A side is None where its run lacks the case."""
    finding = Finding(case_id, "incomparable")
    finding.base_seconds = base.seconds if base else None
    finding.new_seconds = new.seconds if new else None
    if not (base and new and base.status == new.status == "ok"):
        finding.verdict, finding.next_step = _by_status(base, new)
        finding.evidence = _absences(base, new)
    elif reason := unlike(base, new):
        finding.evidence = [reason]
        finding.next_step = "measure a new baseline"
    else:
        finding.evidence = code_evidence(base, new, rule.environment)
        finding.moved = list(moved_counters(base, new))
        finding.evidence += finding.moved
        JUDGES[rule.kind](finding, base, new, rule)
        if lost_atomicity(base, new):
            finding.evidence.append("it is no longer atomic, so threads can lose updates")
    return finding


def _by_status(base: Measurement | None, new: Measurement | None) -> tuple[Verdict, str | None]:
    if new and new.status in ("failed", "invalid"):
        return "broken", None
    if new and new.reason == INTERRUPTED:
        return "missing", None
    if base and base.reason == INTERRUPTED:
        return "incomparable", "measure a new baseline"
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


def _by_time(finding: Finding, base: Measurement, new: Measurement, rule: Rule) -> None:
    (judge_times if base.samples and new.samples else _by_code)(finding, base, new, rule)


def _by_code(finding: Finding, base: Measurement, new: Measurement, rule: Rule) -> None:
    before, after = (None if each.mechanism == "unknown" else each.mechanism for each in (base, new))
    finding.judged = bool(before and after)
    if lost_atomicity(base, new):
        finding.verdict = "broken"
    elif lost_native(base, new):
        finding.verdict = "slower"
    elif base.samples or new.samples:
        finding.verdict, finding.judged = "missing" if base.samples else "added", False
        finding.evidence.append(f"not timed in {'the new run' if base.samples else 'the baseline'}")
    elif before and after:
        # Only a timing could rank a loop against a lock, or say what becoming atomic costs.
        gained = after == "native" and before != "plain"
        finding.verdict = "same" if before == after else "faster" if gained else "inconclusive"
        finding.evidence += ["it is atomic now, which costs time"] if before == "plain" != after else []
    elif before and new.mechanism:
        finding.verdict, finding.suspect = "inconclusive", True
        finding.next_step = "read its instructions with `atomics show --code`"
    elif after and base.mechanism:
        finding.verdict = "inconclusive"
    else:
        finding.evidence.append("timed on neither side")


JUDGES = {"bench": _by_time, "foreign": _by_time, "audit": _by_code, "scan": judge_sites, "trace": judge_part}
