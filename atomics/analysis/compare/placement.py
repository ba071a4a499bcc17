"""Contended CPU cases, compared between processes whose cores lay equally far apart."""

from collections.abc import Sequence
from itertools import pairwise

from atomics.analysis.statistics import Estimate, independent, stratified
from atomics.model import Sample

# Distances within one placement spread by about 10%; those of different placements by 2x or more.
GAP = 1.4


def by_placement(base: Sequence[Sample], new: Sequence[Sample]) -> tuple[Estimate, float] | None:
    """The estimate, and the factor by which the distance itself still differs. None if it was not probed."""
    distances = sorted(sample.distance or 0 for sample in (*base, *new))
    if not 0 < distances[0] <= distances[-1] < float("inf"):
        return None
    limits = [0, *(further for nearer, further in pairwise(distances) if further > GAP * nearer), float("inf")]
    strata = [
        tuple([sample for sample in side if least <= (sample.distance or 0) < most] for side in (base, new))
        for least, most in pairwise(limits)
    ]
    if len(strata) > 1 and any(map(all, strata)) and (times := stratified(_field(strata, "seconds"))).freedom:
        return times, stratified(_field(strata, "distance")).ratio
    time, distance = (independent(*_field([(base, new)], name)[0]) for name in ("seconds", "distance"))
    if len(strata) > 1 and not any(map(all, strata)):  # no placement is shared, so the two furthest apart bound it
        return time, (distances[-1] / distances[0]) ** (1 if distance.ratio > 1 else -1)
    return time, distance.ratio


def _field(strata: Sequence[Sequence[Sequence[Sample]]], name: str) -> list[tuple[list[float], list[float]]]:
    return [([getattr(each, name) for each in base], [getattr(each, name) for each in new]) for base, new in strata]
