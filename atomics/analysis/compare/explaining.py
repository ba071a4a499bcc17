"""Why a timed case has its verdict, and what would settle an open one."""

from math import exp, log1p

from atomics.analysis.compare.summaries import Summary
from atomics.analysis.judge.allow import LAUNCHES, LOAD, WORK, Allowance, Influence
from atomics.analysis.judge.constants import ADVISED_RUNS, CLOCK, DISTANCE, LARGE, OTHER_KERNELS, WAITING
from atomics.analysis.judge.decide import Judgement, judged
from atomics.analysis.judge.estimate import Fit
from atomics.model import Finding, Measurement

NOTABLE_ADJUSTMENT = 0.01
SUMMARIES = {
    Summary.FASTEST: "times are of each process's fastest rounds",
    Summary.MEAN: "times are means of all rounds",
}
ADJUSTMENTS = {
    CLOCK: "the core's clock differed, so the new time is given at the baseline's",
    DISTANCE: "the system placed the threads on other cores, and the new time is corrected for that",
}
IN_TURNS = "measure both sides in turns with `atomics ab`"


def explain_times(
    finding: Finding,
    base: Measurement,
    new: Measurement,
    shown: Judgement,
    summary: Summary,
    covariate: str | None,
    fit: Fit,
    overall: float,
    paired: bool,
) -> None:
    """Add the evidence and the next step. `overall` is the plain ratio of the two sides' mean times."""
    finding.evidence += [SUMMARIES[summary]] if summary in SUMMARIES else []
    if covariate and abs(fit.adjustment) > NOTABLE_ADJUSTMENT:
        finding.evidence.append(ADJUSTMENTS[covariate])
    if fit.processes == 1:
        finding.evidence.append("one process cannot tell noise from change")
    if finding.suspect and shown.estimate.ratio < LARGE:
        finding.evidence.append(f"over all rounds of all processes, the mean time is {overall:.3g}x the baseline's")

    if sides := [side for side, each in (("the baseline", base), ("the new run", new)) if each.disturbed]:
        finding.evidence.append(f"the threads never ran together in {' and '.join(sides)}")
        finding.next_step = "measure again on a quieter machine"
    elif influence := _deciding_influence(shown):
        finding.evidence.append(described(influence))
        finding.next_step = IN_TURNS
    elif fit.processes == 1:
        apart = "give a folder of several runs for each side, or measure with more processes"
        finding.next_step = "give `atomics ab` more --processes" if paired else apart
    elif finding.verdict == "inconclusive":
        finding.next_step = _what_would_settle(shown, fit, paired)


def described(influence: Influence) -> str:
    change = f"{exp(min(influence.move, 100)) - 1:+.0%}"
    return {
        LOAD: "other work shared the cores",
        WORK: "the runs did different work, on which the cost of retrying depends",
        LAUNCHES: f"its launches changed by {change} beside the others'",
        OTHER_KERNELS: f"the kernels moved together, by {change}, which the machine can do as well as the code",
        WAITING: "the two waited for a processor to very different degrees",
        CLOCK: f"the core's clock moved too: a cycle's time by {change}",
        DISTANCE: f"the system placed the threads on other cores: a shared cache line's time moved by {change}",
    }.get(influence.name, f"the {influence.name} control moved too, by {change}")


def _deciding_influence(shown: Judgement) -> Influence | None:
    """The one without which the verdict would have been another."""
    as_measured = judged(shown.estimate, Allowance(), shown.standard).verdict
    if as_measured == shown.verdict:
        return None
    return shown.allowance.largest(as_measured if as_measured in ("slower", "faster") else None)


def _what_would_settle(shown: Judgement, fit: Fit, paired: bool) -> str:
    if abs(abs(shown.estimate.shift) - log1p(shown.standard.margin)) < shown.estimate.error / 4:
        return "the change lies so near the margin that only another margin would settle it"
    if paired:
        return "give `atomics ab` more --processes, or a larger --budget if it used that up"
    if fit.runs < ADVISED_RUNS:
        return f"save {ADVISED_RUNS} baseline runs and add them with `atomics compare --also`"
    return IN_TURNS
