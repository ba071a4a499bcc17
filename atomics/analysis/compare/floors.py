"""A case's processes summed up by their fastest rounds, or with their slower ones, in place of the median."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from atomics.model import Measurement, Sample


def has_rounds(measurement: Measurement) -> bool:
    """Only the suite's own are alike enough, and one process cannot tell noise from change anyway."""
    return measurement.verified and len(measurement.usable) > 1


def has_floor(measurement: Measurement) -> bool:
    """Not where threads contend, since they run faster when they happen not to, and not in runs of release 0.1.0."""
    return all(map(steps_of, measurement.usable))


def summed_up(measurement: Measurement, figure: Callable[[Sample], float]) -> Measurement:
    return replace(measurement, samples=[replace(each, rounds=[figure(each)]) for each in measurement.samples])


def floor_of(sample: Sample) -> float:
    return min(sample.rounds)


def steps_of(sample: Sample) -> float:
    """Zero where it has none."""
    return sample.steps if sample.steps and 0 < sample.steps < inf else 0


def clock_of(sample: Sample) -> float:
    """The seconds of a step. Zero where it has none."""
    return floor_of(sample) / steps if (steps := steps_of(sample)) else 0


def upper_quartile(sample: Sample) -> float:
    return sorted(sample.rounds)[3 * len(sample.rounds) // 4]
