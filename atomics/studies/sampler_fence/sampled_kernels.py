"""A sampler in front of a child tool, while a program keeps asynchronous kernels in flight."""

from abc import abstractmethod
from time import perf_counter

from atomics.backends.workload import Workload
from atomics.errors import WrongResult
from atomics.families.atomic.scatter import Array
from atomics.model import Params

KERNEL_NANOSECONDS = 10_000
BURST = 16  # kernels that are queued together, after which the host has work of its own for as long as they take
KERNELS = 13 * BURST  # in every timing, so that both variants take the same samples


class SampledKernels(Workload):
    """The host's seconds for a kernel, the last wait included. A backend supplies the queue."""

    least_work = most_work = KERNELS

    def __init__(self, params: Params, finished: Array) -> None:
        """Each kernel adds one to `finished[0]`, where the host can see it."""
        self.fence_first = params["variant"] == "fence_first"
        self.has_callback = params["callback"] == "present"
        self.global_fences = params["fences"] == "on"
        self.every = int(params["every"] or 1)
        self._finished = finished

    @abstractmethod
    def launch(self) -> None:
        """Queue one kernel, and return at once."""

    @abstractmethod
    def wait(self) -> None:
        """Until the queue is empty."""

    def reset(self, work: int) -> None:
        self._finished[0] = 0
        self._launched = self._fences = self._drained = self._left_running = self._callbacks = 0

    def run(self, work: int) -> float:
        start = perf_counter()
        for number in range(1, work + 1):
            passed_on = number % self.every == 0 and self._begin_sample()
            self.launch()
            self._launched = number
            if passed_on:
                self._end_sample()
            if number % BURST == 0:
                busy_until = perf_counter() + BURST * KERNEL_NANOSECONDS * 1e-9
                while perf_counter() < busy_until:
                    pass
        self.wait()
        return perf_counter() - start

    def verify(self, work: int) -> None:
        samples = work // self.every
        callbacks = 2 * samples * self.has_callback
        needless = samples * (self.fence_first and not self.has_callback)
        for what, found, expected in (
            ("kernels finished", int(self._finished[0]), work),
            ("calls of the child tool", self._callbacks, callbacks),
            ("fences", self._fences, (callbacks + needless) * self.global_fences),
            ("kernels outlasted a fence", self._left_running, 0),
        ):
            if found != expected:
                raise WrongResult(f"{found} {what}, not {expected}")

    def counters(self, work: int) -> dict[str, float]:
        return {
            "kernels": work,
            "fences": self._fences,
            "callbacks": self._callbacks,
            "kernels_waited_for": self._drained,
        }

    def _begin_sample(self) -> bool:
        if self.fence_first:
            self._fence()
        if not self.has_callback:
            return False
        if not self.fence_first:
            self._fence()
        self._callbacks += 1
        return True

    def _end_sample(self) -> None:
        self._fence()
        self._callbacks += 1

    def _fence(self) -> None:
        if self.global_fences:
            self._drained += self._launched - int(self._finished[0])
            self.wait()
            self._left_running += self._launched - int(self._finished[0])
            self._fences += 1
