"""How far apart two sets of per-process times are. Times vary by factors, so the sums are over logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, sqrt
from statistics import fmean

from scipy.special import stdtrit

LARGEST_LOG = 700.0  # exp overflows just above this


@dataclass(frozen=True)
class Estimate:
    """New time over base time. One process a side gives no interval."""

    ratio: float
    low: float | None = None
    high: float | None = None


def estimate_ratio(base: Sequence[float], new: Sequence[float], alpha: float) -> Estimate:
    """The ratio of geometric means, with Student's interval that misses the truth with probability `alpha`.

    The variance is pooled: with a few processes a side, Welch's loses most of the degrees of freedom there are.
    """
    base_logs, new_logs = [log(seconds) for seconds in base], [log(seconds) for seconds in new]
    shift = fmean(new_logs) - fmean(base_logs)
    freedom = len(base) + len(new) - 2
    if not freedom:
        return Estimate(_ratio(shift))
    variance = (_squares(base_logs) + _squares(new_logs)) / freedom
    reach = -float(stdtrit(freedom, alpha / 2)) * sqrt(variance * (1 / len(base) + 1 / len(new)))
    return Estimate(_ratio(shift), _ratio(shift - reach), _ratio(shift + reach))


def _squares(values: list[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


def _ratio(logarithm: float) -> float:
    return exp(max(-LARGEST_LOG, min(logarithm, LARGEST_LOG)))
