"""The verdict on one case."""

from atomics.analysis.compare.timing import Rule, judge_times
from atomics.analysis.evidence import code_evidence, lost_native
from atomics.model import INTERRUPTED, Finding, Measurement, Verdict


def judge(case_id: str, base: Measurement | None, new: Measurement | None, rule: Rule) -> Finding:
    """A side is None where its run lacks the case."""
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
        finding.evidence = code_evidence(base, new, rule.environment)
        JUDGES[rule.kind](finding, base, new, rule)
    return finding


def _by_status(base: Measurement | None, new: Measurement | None) -> tuple[Verdict, str | None]:
    if new and new.status in ("failed", "invalid"):
        return "broken", None
    if new and new.reason == INTERRUPTED:
        return "missing", None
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


JUDGES = {"bench": _by_time, "foreign": _by_time, "audit": _by_code}  # for each kind of run
