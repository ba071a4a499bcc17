"""What a family's charts show. It needs no Matplotlib, so that a family can describe them as it is imported."""

from collections.abc import Callable
from dataclasses import dataclass

from atomics.model import Measurement, Params

Twins = Callable[[Measurement], list[Measurement]]


@dataclass(frozen=True)
class Sweep:
    """A chart along one axis, with a line for each series."""

    name: str
    title: str
    covers: Callable[[Measurement], bool]
    axis: str
    axis_label: str
    series: Callable[[Params], str]
    series_axes: tuple[str, ...]
    as_throughput: bool
    timed: str = "allocate and free"  # what a time is of
    twins: Callable[[list[Measurement]], Twins] = lambda everything: lambda each: []  # to draw beside a case
    remarks: Callable[[list[Measurement]], list[str]] = lambda panel: []  # for a panel's title


SWEEPS: list[Sweep] = []  # families register theirs


def share_of_limit(measurement: Measurement) -> float | None:
    """How near it came to the memory limit, where its workload gave one."""
    limit = measurement.counters.get("limit_seconds")
    return limit / measurement.seconds if limit and measurement.seconds else None
