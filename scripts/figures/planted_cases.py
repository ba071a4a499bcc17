"""The suite's own benches, made to do more work than they are credited with. PLANT is `work` or `rounds`."""

import os
import random
import runpy
from math import floor
from time import perf_counter
from typing import Any

from atomics.backends.workload import Backend, DeviceWorkload, Workload
from atomics.model import Case
from atomics.toolchain.shipped import own_benches

PLANTED = {"one thread": 1.10, "allocation": 1.15, "contended": 1.30, "native GPU": 1.03}
IN_HALF_THE_ROUNDS = 3


def group_of(case: Case) -> str | None:
    if case.family in ("alloc", "host_memory"):
        return "allocation"
    if case.params["backend"] == "cpu":
        return "one thread" if case.params.get("threads") == 1 else "contended"
    return "native GPU" if case.params.get("strategy") == "native" else None


class PartPasses(float):
    """A GPU kernel's work as a fraction, since one more pass over all its threads can be far more than 3%."""

    def __mul__(self, threads: float) -> int:
        return round(float(self) * threads)


def plant(workload: Workload, group: str) -> None:
    reset, run, verify, slowdown = workload.reset, workload.run, workload.verify, 1.0

    def more(work: int) -> Any:
        return PartPasses(work * slowdown) if isinstance(workload, DeviceWorkload) else floor(work * slowdown)

    def slowed_reset(work: int) -> None:
        nonlocal slowdown
        slowdown = PLANTED[group] if os.environ["PLANT"] == "work" else random.choice((1, IN_HALF_THE_ROUNDS))
        reset(more(work))

    def slowed_run(work: int) -> float:
        """What is less than one more operation is spent spinning."""
        seconds, start = run(more(work)), perf_counter()
        rest = seconds * (work * slowdown / float(more(work)) - 1)
        while perf_counter() - start < rest:
            pass
        return seconds + (perf_counter() - start) * (rest > seconds / 200)

    workload.most_work = max(workload.least_work, workload.most_work // (2 if os.environ["PLANT"] == "work" else 4))
    vars(workload).update(reset=slowed_reset, run=slowed_run, verify=lambda work: verify(more(work)))


def prepare(backend: Backend, case: Case, honestly: Any = Backend.prepare) -> Workload:
    workload: Workload = honestly(backend, case)
    if group := group_of(case):
        plant(workload, group)
    return workload


if "PLANT" in os.environ:
    for name in ("alloc", "atomic", "fences", "host_memory"):
        benches = runpy.run_path(str(own_benches() / f"test_{name}.py"))
        globals().update({key: each for key, each in benches.items() if key.startswith("test_")})
    Backend.prepare = prepare  # type: ignore[method-assign, assignment]
