"""How far apart two sets of per-process times are. Times vary by factors, so the sums are over logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import exp, log, sqrt
from statistics import fmean

LARGEST_LOG = 700.0  # exp overflows just above this
# With fewer processes, trimming costs more degrees of freedom than an outlier does.
LEAST_TO_TRIM = 8


@dataclass(frozen=True)
class Estimate:
    """The logarithm of new time over base time."""

    shift: float
    error: float  # standard
    freedom: int  # none with one process a side
    processes: int  # of the side that has fewer
    base: float = 0  # the logarithm of the base time that the shift starts from

    @property
    def ratio(self) -> float:
        return ratio_of(self.shift)

    def reach(self, alpha: float, processes: int | None = None) -> float:
        """Half the interval that misses the truth with probability `alpha`; or what so many processes would leave."""
        growth = (processes or self.processes) / self.processes
        return quantile(round(self.freedom * growth), alpha) * self.error / sqrt(growth)

    def interval(self, alpha: float) -> tuple[float, float]:
        return ratio_of(self.shift - self.reach(alpha)), ratio_of(self.shift + self.reach(alpha))


def independent(base: Sequence[float], new: Sequence[float], *, floors: bool = False) -> Estimate:
    """Yuen's trimmed means. The variance is pooled: with few processes, Welch's loses most of their freedom.

    `floors` stray only upward, in a process that had no quiet moment, so all of their trimming is at the top.
    """
    (base_mean, base_squares, base_kept), (new_mean, new_squares, new_kept) = (
        _trimmed([log(seconds) for seconds in side], floors) for side in (base, new)
    )
    freedom = base_kept + new_kept - 2
    error = sqrt((base_squares + new_squares) / max(freedom, 1) * (1 / base_kept + 1 / new_kept))
    return Estimate(new_mean - base_mean, error, freedom, min(len(base), len(new)), base_mean)


def against_steady(base: Sequence[float], new: Sequence[float]) -> Estimate:
    """With the error that it would have if nothing had changed, and the new processes spread as the base's do."""
    (base_mean, squares, base_kept), (new_mean, _, new_kept) = (_trimmed([*map(log, side)]) for side in (base, new))
    error = sqrt(squares / max(base_kept - 1, 1) * (1 / base_kept + 1 / new_kept))
    return Estimate(new_mean - base_mean, error, base_kept - 1, min(len(base), len(new)), base_mean)


def paired(base: Sequence[float], new: Sequence[float]) -> Estimate:
    """For processes that took turns: whatever moved both of a pair cancels."""
    pairs = sorted((log(second) - log(first), log(first)) for first, second in zip(base, new, strict=True))
    mean, squares, kept = _trimmed([shift for shift, _ in pairs])
    start = fmean(first for _, first in pairs[(len(pairs) - kept) // 2 :][:kept])
    return Estimate(mean, sqrt(squares / (kept * max(kept - 1, 1))), kept - 1, len(base), start)


def stratified(strata: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Estimate:
    """Like with like: the base and new times of each stratum, of which at least one must have both."""
    logs = [[[log(seconds) for seconds in side] for side in stratum] for stratum in strata]
    shared = [(fmean(new) - fmean(base), 1 / (1 / len(base) + 1 / len(new))) for base, new in logs if base and new]
    shifts, weights = zip(*shared, strict=True)
    cells = [side for stratum in logs for side in stratum if side]
    freedom = sum(len(cell) - 1 for cell in cells)
    variance = sum((value - fmean(cell)) ** 2 for cell in cells for value in cell) / max(freedom, 1)
    processes = min(sum(len(stratum[side]) for stratum in strata) for side in (0, 1))
    start = fmean([fmean(base) for base, new in logs if base and new], weights)
    return Estimate(fmean(shifts, weights), sqrt(variance / sum(weights)), freedom, processes, start)


def _trimmed(values: list[float], at_top: bool = False) -> tuple[float, float, int]:
    """The mean without the highest and lowest fifth, the winsorised sum of squares, and how many were kept."""
    cut = len(values) // 5 if len(values) >= LEAST_TO_TRIM else 0
    below, above = (0, 2 * cut) if at_top else (cut, cut)
    kept = sorted(values)[below : len(values) - above]
    winsorised = kept + below * kept[:1] + above * kept[-1:]
    centre = fmean(winsorised)
    return fmean(kept), sum((value - centre) ** 2 for value in winsorised), len(kept)


@cache
def quantile(freedom: int, alpha: float) -> float:
    """Student's, two-sided."""
    from scipy.special import stdtrit  # slow to import

    return -float(stdtrit(freedom, alpha / 2))


def ratio_of(logarithm: float) -> float:
    """`exp` that cannot overflow."""
    return exp(max(-LARGEST_LOG, min(logarithm, LARGEST_LOG)))
