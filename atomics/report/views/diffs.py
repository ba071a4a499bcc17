"""The instruction diffs of a comparison."""

from atomics.analysis.compare import Comparison
from atomics.analysis.evidence import instruction_diff, instructions


def distinct_diffs(comparison: Comparison) -> dict[str, list[str]]:
    """Each diff with the ids of its cases, those of regressions first. The text is that of the first of its cases."""
    lost = set(comparison.lost)
    texts: dict[tuple[tuple[str, ...], tuple[str, ...]], str] = {}
    cases: dict[str, list[str]] = {}
    for finding in sorted(comparison.findings, key=lambda each: each.verdict != "slower" and each.id not in lost):
        before, after = (side and side.code for side in comparison.sides.get(finding.id, (None, None)))
        if not before or not after or before == after:
            continue
        if (change := (instructions(before), instructions(after))) not in texts:
            texts[change] = instruction_diff(before, after)
        if text := texts[change]:
            cases.setdefault(text, []).append(finding.id)
    return cases
