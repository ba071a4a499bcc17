"""Which of several like nodes lie apart from the rest in one case. Times vary by factors, so this is in logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, log1p, sqrt
from statistics import median

import numpy as np

from atomics.analysis.statistics import quantile, ratio_of

LEAST_NODES = 4
MAD_TO_DEVIATION = 1.4826
MEDIAN_ERROR = 1.2533  # of a median, over that of a mean
SUSPECT = 4  # robust deviations beyond which a node is left out of its peers' spread


@dataclass(frozen=True)
class Outliers:
    """The nodes that lie apart in one case."""

    usual: float  # seconds: the median of the nodes
    ratios: dict[int, float]  # by position, only for those that lie apart
    resolution: float  # the factor beyond which a steady node would have been named


def outliers(nodes: Sequence[Sequence[float]], alpha: float, margins: Sequence[float]) -> Outliers:
    """`nodes` holds each node's per-process times; `alpha` is for one node, already corrected.

    A node lies apart if it is beyond its peers' prediction interval by the margin, and its own processes agree.
    """
    logs = [sorted(map(log, times)) for times in nodes]
    middles = [median(own) for own in logs]
    centre = median(middles)
    shifts = np.array(middles) - centre
    limits = np.log1p(margins)

    # Bad nodes must not hide each other by widening the spread, but a few nodes cannot spare many.
    furthest = np.argsort(-abs(shifts))[: max(1, (len(nodes) - 2) // 3)]
    cutoff = SUSPECT * MAD_TO_DEVIATION * np.median(abs(shifts))
    peers = np.delete(shifts, [index for index in furthest if abs(shifts[index]) > max(cutoff, limits[index])])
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
