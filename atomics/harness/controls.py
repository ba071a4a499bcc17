"""Fixed workloads, measured between the cases, that show how the machine itself drifts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing
from time import monotonic

from atomics.backends.workload import Backend
from atomics.harness import sampling
from atomics.model import Case, Sample

INTERVAL_SECONDS = 0.25  # a control takes about 5 ms
ROUNDS = 3


class Controls:
    """One process's samples of the controls."""

    def __init__(self, backends: Mapping[str, Backend]) -> None:
        self._backends = backends
        self._due: dict[str, float] = defaultdict(float)
        self._samples: dict[str, list[Sample]] = defaultdict(list)

    def refresh(self, keys: Iterable[str]) -> None:
        for key in keys:
            if monotonic() < self._due[key]:
                continue
            if workload := next(filter(None, (backend.control(key) for backend in self._backends.values())), None):
                with closing(workload):
                    found = sampling.measure(Case(key, "control"), workload, ROUNDS, workload.least_work)
                self._samples[key] += found.samples
            self._due[key] = monotonic() + INTERVAL_SECONDS

    def so_far(self, process: int) -> dict[str, Sample]:
        """One sample for each control, with a round for each time that it was measured undisturbed."""
        times = {key: [each.seconds for each in found if not each.disturbed] for key, found in self._samples.items()}
        return {key: Sample(process, sampling.thinned(rounds)) for key, rounds in times.items() if rounds}
