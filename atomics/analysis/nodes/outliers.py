"""Which of several like nodes lie apart from the rest in one case. Times vary by factors, so this is in logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, log1p, sqrt
from statistics import median, median_low

import numpy as np

from atomics.analysis.margins import ONE_PROCESS_MARGIN
from atomics.analysis.statistics import quantile, ratio_of

LEAST_NODES = 4
MANY_NODES = 16
MAD_TO_DEVIATION = 1.4826
MEDIAN_ERROR = 1.2533  # of a median, over that of a mean
SUSPECT = 4  # robust deviations beyond which a node is left out of its peers' spread


@dataclass(frozen=True)
class Outliers:
    """The nodes that lie apart in one case."""

    usual: float  # seconds: the median of the nodes that do not lie far off
    ratios: dict[int, float]  # by position, only for those that lie apart
    resolution: float  # the factor beyond which a steady node would have been named


def outliers(nodes: Sequence[Sequence[float]], alpha: float, margins: Sequence[float]) -> Outliers:
    """`nodes` holds each node's per-process times; `alpha` is for one node, already corrected.

    A node lies apart if it is beyond its peers' prediction interval by the margin, and its own processes agree.
    """
    logs = [sorted(map(log, times)) for times in nodes]
    middles = [median(own) for own in logs]
    limits = np.log1p(margins)
    # Bad nodes must not hide each other by widening the spread, and up to half can be bad. But a few nodes can spare
    # only those that lie far off.
    distances = abs(np.array(middles) - median_low(middles))
    cutoff = SUSPECT * MAD_TO_DEVIATION * median_low(distances.tolist())
    spare = max(1, (len(nodes) - 2) // 3) if len(nodes) < MANY_NODES else len(nodes) // 2
    suspects = [
        index
        for place, index in enumerate(np.argsort(-distances)[: min(len(nodes) // 2, len(nodes) - 3)])
        if distances[index] > max(cutoff, limits[index], log1p(ONE_PROCESS_MARGIN) * (place >= spare))
    ]
    peers = np.delete(middles, suspects)
    centre = float(np.median(peers))
    shifts = np.array(middles) - centre
    # Peers can agree by luck, more closely than their own processes do.
    errors = [
        MEDIAN_ERROR * sqrt(sum((value - middle) ** 2 for value in own) / (len(own) - 1) / len(own)) if own[1:] else 0
        for own, middle in zip(logs, middles, strict=True)
    ]
    spread = max(float(peers.std(ddof=1)), median(errors))
    reach = quantile(len(peers) - 1, alpha) * spread * sqrt(1 + MEDIAN_ERROR**2 / len(peers))

    ratios = {}
    for index in map(int, np.flatnonzero(abs(shifts) > reach + limits)):
        own, spare = logs[index], len(logs[index]) // 8
        nearest = own[spare] - centre if shifts[index] > 0 else centre - own[-1 - spare]
        if nearest > reach + limits[index] / 2:
            ratios[index] = ratio_of(float(shifts[index]))
    return Outliers(exp(centre), ratios, ratio_of(reach + log1p(median(margins))))
