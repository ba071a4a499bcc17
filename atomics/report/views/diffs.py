"""The instruction diffs of a comparison."""

from atomics.analysis.compare import Comparison
from atomics.analysis.evidence import instruction_diff, instructions


def distinct_diffs(comparison: Comparison) -> dict[str, list[str]]:
    """Each diff with the ids of its cases, those of regressions first."""
    base, new = (
        {each.case.id: each.code for each in run.measurements if each.code} for run in (comparison.base, comparison.new)
    )
    lost = set(comparison.lost_native)
    # Cases whose listings differ only in names share the first one's diff.
    texts: dict[tuple[tuple[str, ...], tuple[str, ...]], str] = {}
    cases: dict[str, list[str]] = {}
    for finding in sorted(comparison.findings, key=lambda each: each.verdict != "slower" and each.id not in lost):
        before, after = base.get(finding.id), new.get(finding.id)
        if not before or not after or before == after:
            continue
        change = instructions(before), instructions(after)
        if change not in texts:
            texts[change] = instruction_diff(before, after)
        if text := texts[change]:
            cases.setdefault(text, []).append(finding.id)
    return cases
