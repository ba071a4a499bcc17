"""The blocks of two traces as the judge's observations: the time for each launch, block by block."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import log, log1p
from typing import NamedTuple

from atomics.analysis.judge.constants import BLOCKS, LEAST_BLOCKS, RESOLUTION
from atomics.analysis.judge.estimate import Fit, Observation, fit_runs
from atomics.analysis.judge.variance import Variance
from atomics.model import Run
from atomics.model.trace import Launches, TimeBlock, Trace
from atomics.profile.ledger import Key
from atomics.profile.spans import scope_parts
from atomics.profile.time_blocks import NONE, merged, regrouped


class Pace(NamedTuple):
    """How one part's time for each launch changed."""

    fit: Fit
    on_gpu: bool


class _Block(NamedTuple):
    """A block by the parts of the program."""

    seconds: float
    waiting: float  # the logarithm of how much longer its threads took for waiting for a processor
    delay: float  # likewise the block itself, which is less where the threads sleep or a GPU works on meanwhile
    launches: Mapping[Key, Launches]


class Paces:
    """The time for each launch, in a baseline with any number of executions and a new trace with one."""

    def __init__(self, base: Run, new: Run) -> None:
        before, after = base.trace or Trace(), new.trace or Trace()
        # Other variables can pin the program's threads or multiply them, and their waiting is then its own doing.
        corrects = _variables(base) == _variables(new)
        self._base, self._new = list(_executions(before, corrects)), next(_executions(after, corrects), [])
        # The least share of an execution that lies between its first launch and its last.
        self.covered = min(_covered(before, self._base), _covered(after, [self._new]))
        self._on_gpu = {key for scope, key in scope_parts(after).items() if scope.kind == "gpu kernel"}

    @cached_property
    def shares(self) -> dict[Key, float]:
        """The new trace's kernels and regions, each with its share of the time."""
        whole, shares = sum(block.seconds for block in self._new), defaultdict[Key, float](float)
        for block in self._new:
            for key, each in block.launches.items():
                shares[key] += each.seconds / whole
        return shares

    def of_part(self, before: Key, after: Key) -> Pace | None:
        """One part's time for each launch, or None if too few blocks hold it."""
        on_gpu = after in self._on_gpu

        def observed(blocks: Sequence[_Block], key: Key) -> list[Observation]:
            own = (
                (each.launches.get(key, NONE), each.delay if key[0] == "region" else each.waiting) for each in blocks
            )
            return [Observation(log(e.seconds / e.times), 0 if on_gpu else w) for e, w in own if e.times and e.seconds]

        fit = _fit([observed(blocks, before) for blocks in self._base], observed(self._new, after))
        return Pace(fit, on_gpu) if fit else None

    def of_program(self, costs: Mapping[Key, float]) -> Pace | None:
        """The program's time on the clock for each unit of work.

        `costs` says how many units one launch of a part is.
        """

        def observed(blocks: Sequence[_Block]) -> list[Observation]:
            works = (sum(costs.get(key, 0) * each.times for key, each in block.launches.items()) for block in blocks)
            return [Observation(log(b.seconds / work), b.delay) for b, work in zip(blocks, works, strict=True) if work]

        fit = _fit([*map(observed, self._base)], observed(self._new))
        return Pace(fit, on_gpu=False) if fit else None


def _fit(baseline: list[list[Observation]], new: list[Observation]) -> Fit | None:
    baseline = [run for run in baseline if len(run) >= LEAST_BLOCKS]
    if not baseline or len(new) < LEAST_BLOCKS:
        return None
    fit = fit_runs(baseline, new, extrapolates=True)
    return replace(fit, noise=Variance(max(fit.noise.value, RESOLUTION**2), fit.noise.freedom))


def _variables(run: Run) -> dict[str, str]:
    return {key: value for key, value in run.environment.items() if key.startswith("$")}


def _covered(trace: Trace, executions: list[list[_Block]]) -> float:
    whole = sum(block.seconds for block in trace.blocks)
    return sum(block.seconds for blocks in executions for block in blocks) / whole if whole else 0


def _executions(trace: Trace, with_waiting: bool) -> Iterator[list[_Block]]:
    parts = scope_parts(trace)
    for number in dict.fromkeys(block.execution for block in trace.blocks):
        blocks, on_gpu = [], _share_on_gpu(trace, number)
        for block in regrouped(_until_launches([e for e in trace.blocks if e.execution == number]), BLOCKS):
            launches = defaultdict[Key, Launches](lambda: NONE)
            for scope, each in block.launches.items():
                if key := parts.get(scope):
                    launches[key] = Launches(launches[key].times + each.times, launches[key].seconds + each.seconds)
            waiting = log1p(block.ready / block.running) if with_waiting and block.running else 0
            undelayed = max(1 - block.ready / block.seconds, on_gpu)
            delay = min(waiting, -log(undelayed)) if undelayed > 0 else waiting
            blocks.append(_Block(block.seconds, waiting, delay, dict(launches)))
        yield blocks


def _share_on_gpu(trace: Trace, execution: int) -> float:
    """The share of an execution in which a GPU ran a kernel."""
    rows = (row for row in trace.rows if row.execution == execution and row.scope and row.scope.kind == "gpu kernel")
    whole = sum(each.seconds for each in trace.executions if each.number == execution)
    return min(1, sum(row.clock for row in rows) / whole) if whole else 0


def _until_launches(blocks: list[TimeBlock]) -> list[TimeBlock]:
    """A launch counts where it ends, and a GPU reports its own in batches. So a block without any joins the next."""
    ends = [place + 1 for place, block in enumerate(blocks) if block.launches]
    return [merged(blocks[start:end]) for start, end in pairwise(ends)]  # up to the first, the program only started
