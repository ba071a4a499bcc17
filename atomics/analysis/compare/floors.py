"""A case's processes summed up by their fastest rounds, or with their slower ones, in place of the median."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, median

from atomics.model import Measurement, Sample

LEAST_ROUNDS = 16  # in a process, for a floor. Release 0.1.0 took five, so its runs have none.


def has_rounds(measurement: Measurement) -> bool:
    """Only the suite's own are alike enough, and one process cannot tell noise from change anyway."""
    return measurement.verified and len(measurement.usable) > 1


def has_floor(measurement: Measurement) -> bool:
    """Not where threads contend: they run faster when they happen not to."""
    samples = measurement.usable
    is_alone = "cpu" in measurement.controls and not any(each.distance for each in samples)
    return is_alone and median(len(each.rounds) for each in samples) >= LEAST_ROUNDS


def summed_up(measurement: Measurement, figure: Callable[[Sample], float]) -> Measurement:
    return replace(measurement, samples=[replace(each, rounds=[figure(each)]) for each in measurement.samples])


def floor_of(sample: Sample) -> float:
    return min(sample.rounds)


def upper_quartile(sample: Sample) -> float:
    return sorted(sample.rounds)[3 * len(sample.rounds) // 4]


def mean_of(sample: Sample) -> float:
    return fmean(sample.rounds)
