"""The 16 cases that measure_gate.py times. GATE_SLOWDOWN makes each do that many times the work it is credited with."""

import os
from collections.abc import Callable
from math import ceil

import pytest

from atomics.backends.workload import Workload
from atomics.families.atomic import atomic
from atomics.harness.plugin import suite_of
from atomics.model import Case, Code

SLOWDOWN = float(os.environ.get("GATE_SLOWDOWN", "1"))
common = {"op": "add", "dtype": ("int32", "float64")}


class Slowed(Workload):
    def __init__(self, inner: Workload) -> None:
        self.inner = inner
        for name in ("threads", "least_work", "target_seconds", "timings_per_round", "controls"):
            setattr(self, name, getattr(inner, name))
        self.most_work = inner.most_work // 2

    def reset(self, work: int) -> None:
        self.inner.reset(ceil(work * SLOWDOWN))

    def run(self, work: int) -> float:
        seconds = self.inner.run(ceil(work * SLOWDOWN))
        self.overlap, self.distance = self.inner.overlap, self.inner.distance
        return seconds

    def verify(self, work: int) -> None:
        self.inner.verify(ceil(work * SLOWDOWN))

    def code(self) -> Code | None:
        return self.inner.code()

    def close(self) -> None:
        self.inner.close()


@atomic.sweep("quick", backend="cpu", **common, strategy=("native", "lock"), threads=(1, "all"), slots=(1, 1024))
@atomic.sweep("quick", backend="cuda", **common, strategy="native", threads=(1024, 4096), slots=(1, 32, 1024, 1 << 20))
def test_gate(measure: Callable[[Workload], None], case: Case, request: pytest.FixtureRequest) -> None:
    measure(Slowed(suite_of(request.config).backend(str(case.params["backend"])).prepare(case)))
