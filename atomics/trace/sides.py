"""Two commands in turns: traced, or each measured by the result file that it writes."""

import os
import random
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory, gettempdir
from time import monotonic, time

from atomics.analysis.causes.gpu import kernels_to_count
from atomics.analysis.compare import Comparison, compare
from atomics.analysis.margins import Margins
from atomics.errors import UserError
from atomics.machine import noise
from atomics.model import Finding, Measurement, Params, Run
from atomics.model.parts import PROGRAM, part
from atomics.model.trace import Trace
from atomics.runner.chores import Chores
from atomics.runner.program import CannotStart, Command, Execution, execute
from atomics.runner.schedule import Progress
from atomics.runner.signals import forwarding
from atomics.runner.turns import FIRST_PAIRS, LOOKS, as_side, pairing, pairs_to_take
from atomics.store.folder import as_one_run
from atomics.store.locate import read_file
from atomics.trace import carry_over, stopping
from atomics.trace.counters import Counted, CountersPass
from atomics.trace.recording import Reading
from atomics.trace.tracing import Tracing

OUT = "{out}"
LONG_SECONDS = 10  # after an execution so long, the forecast does not wait for the other side's

Say = Callable[[str], object]


@contextmanager
def commands_in_turns(
    a: Command,
    b: Command,
    chores: Chores | None = None,
    say: Say | None = None,
    *,
    keeps_source: bool = True,
    reads_counters: bool = True,
) -> Iterator["Commands"]:
    """`say` gets what the user should hear while it runs."""
    if (OUT in str(a)) != (OUT in str(b)):
        raise UserError(f"--a-command and --b-command: put {OUT} in both, or in neither")
    tracing = partial(Tracing, keeps_source=keeps_source, shared=Reading())
    kind, parent = (Reporting, _plainly_named_folder()) if OUT in str(a) else (tracing, None)
    with ExitStack() as stack:
        forwarder = stack.enter_context(forwarding())

        def side(command: Command) -> Tracing | Reporting:
            folder = stack.enter_context(TemporaryDirectory(prefix="atomics-", dir=parent))
            return kind(replace(command, forwarder=forwarder), Path(folder))

        yield Commands(side(a), side(b), chores, say, reads_counters=reads_counters)


def _plainly_named_folder() -> str | None:
    """A folder for temporary files whose name a shell would neither split nor expand, as in `sh -c '… {out}'`."""
    folders = gettempdir(), "/tmp", "/var/tmp", "/dev/shm"
    return next((each for each in folders if shlex.quote(each) == each and os.access(each, os.W_OK)), None)


def as_typed(command: Command) -> str:
    """A command as it is typed into a shell, with no quotes that only the braces of {out} would ask for."""
    return " ".join(
        word if shlex.quote(bare := word.replace(OUT, "out")) == bare else shlex.quote(word) for word in command.words
    )


class Reporting:
    """A program that times itself. Each execution's file is one process of the run."""

    def __init__(self, command: Command, folder: Path) -> None:
        command.check()
        self.command, self._folder = command, folder
        self.trouble: str | None = None
        self._runs: list[Run] = []

    def time(self, number: int) -> Execution:
        path = self._folder / f"{number}.json"
        execution = execute(replace(self.command, words=[word.replace(OUT, str(path)) for word in self.command.words]))
        if not execution.trouble and not path.is_file():
            execution.trouble = f"wrote nothing to {OUT}; {execution.last_words}"
        if not execution.trouble:
            try:
                self._runs.append(read_file(path))
            except UserError as error:
                execution.trouble = f"wrote a file that cannot be read: {str(error).removeprefix(f'{path}: ')}"
        return execution

    def as_run(self, settings: Params) -> Run:
        run = as_one_run(self._runs, "", of_one_command=True) if self._runs else Run([])
        failed = [Measurement(part(PROGRAM, self.command.words[0]), "failed", self.trouble)] if self.trouble else []
        settings = run.settings | settings | {"side command": as_typed(self.command)}
        return replace(run, measurements=failed + run.measurements, settings=settings)


@dataclass
class _Side:
    """A program, and the seconds of its good executions."""

    recorder: Tracing | Reporting
    traced: list[float] = field(default_factory=list)
    untraced: list[float] = field(default_factory=list)
    first: float = 0  # of its very first, also if that was traced again
    is_near_timeout: bool = False
    is_resampled: bool = False  # its first trace missed its brief threads, and was made again


class _Stopped(Exception):
    """Nothing more can be measured."""


class Commands:
    """Two programs' executions. The first that fails ends them, and `complaint` says how."""

    def __init__(
        self,
        a: Tracing | Reporting,
        b: Tracing | Reporting,
        chores: Chores | None = None,
        say: Say | None = None,
        *,
        reads_counters: bool = True,
    ) -> None:
        self._sides, self._settings = (_Side(a), _Side(b)), pairing()
        self._chores, self._say = chores or Chores(), say or (lambda _: None)
        self._counters = CountersPass(self._chores, self._say, reads_counters)
        self._order = random.sample(self._sides, 2)
        self._is_traced = isinstance(a, Tracing)
        self._started = time()
        self._forecast: Callable[[float], str] | None = None  # until it has been said
        self._runs: list[Run] | None = None  # until the next execution
        self.complaint: str | None = None
        self.is_cut_short = False  # by something other than the programs, so that their executions so far still count
        self.load = noise.Load().at_start

    def measure(self, first_pairs: int | None, seconds: float, margins: Margins, progress: Progress) -> None:
        """Execute the two programs in turns until the verdict and its causes are settled, or the time is up.

        Without `first_pairs`, one pair is traced, and a clear change ends the timing early. A pair is traced before it
        is timed, which also warms the caches.
        """
        deadline, first = monotonic() + seconds, first_pairs or FIRST_PAIRS
        looks_early = self._is_traced and first_pairs is None
        first_traced = (first_pairs or 1) if self._is_traced else 0
        self._settings["looks"] = LOOKS + 1 if looks_early else LOOKS
        least = first_traced + (stopping.CLEAR_PAIRS if looks_early else first)
        most = 2 * first if self._is_traced else first
        self._forecast = lambda pair_seconds: stopping.forecast(pair_seconds, least, most, seconds)

        def comparison() -> Comparison:
            return compare(*self.as_runs(), margins)

        def findings() -> Sequence[Finding]:
            return comparison().findings

        def is_undecided() -> bool:
            judged = findings()[:1] if self._is_traced else findings()
            return any(each.verdict == "inconclusive" for each in judged)

        with suppress(_Stopped):
            for number in pairs_to_take(first, deadline, is_undecided):
                if number < first_traced:
                    self._take_pair(progress, traced=True)
                self._take_pair(progress, traced=False)
                if self._is_traced and number + 1 == min(first, stopping.CLEAR_PAIRS):
                    self._check_first_executions(progress)
                    if looks_early and stopping.is_clear(findings()):
                        break
            traced = self._sides[0].traced
            while self._is_traced and stopping.needs_tracing(
                comparison(), len(traced), has_time=monotonic() < deadline
            ):
                self._take_pair(progress, traced=True)
            if any(run.trace and run.trace.uses_cuda for run in self.as_runs()):
                self._count_atomics(kernels_to_count(comparison().causes))

    def as_runs(self, *, partial: bool = False) -> tuple[Run, Run]:
        self._runs = self._runs or self._recorded()
        a, b = (
            as_side(replace(run, partial=partial or self.is_cut_short), number, side.recorder.command.variables)
            for number, (run, side) in enumerate(zip(self._runs, self._sides, strict=True))
        )
        return a, b

    def _count_atomics(self, kernels: list[tuple[str, str]]) -> None:
        """Add the counters of these kernels to the runs. No execution may follow, since it would make the runs anew."""
        if not kernels or not self._runs:
            return
        a, b = (
            Counted(side.recorder.command, run.trace or Trace(), [*filter(None, symbols)])
            for side, run, symbols in zip(self._sides, self._runs, zip(*kernels, strict=True), strict=True)
        )
        self._runs = [
            replace(run, trace=replace(side.trace, counters=counts))
            for run, side, counts in zip(self._runs, (a, b), self._counters.count(a, b), strict=True)
        ]

    def _recorded(self) -> list[Run]:
        """The baseline keeps its text also of the functions that hold time only on the new side."""
        a, b = (side.recorder for side in self._sides)
        new = b.as_run(self._settings)
        return [a.as_run(self._settings, beside=new.trace) if isinstance(a, Tracing) else a.as_run(self._settings), new]

    def _take_pair(self, progress: Progress, *, traced: bool) -> None:
        """Execute each side once.

        The order alternates. A random one is often the same three times, and going first would pass for a change.
        """
        taken = self._sides[0].traced if traced else self._sides[0].untraced
        for side in self._order[::-1] if len(taken) % 2 else self._order:
            # After a failure the other side still gets its first execution, which tells whether it fails too.
            if not (self.complaint and (side.traced or side.untraced)):
                self._execute(side, progress, traced=traced)
        if self.complaint:
            raise _Stopped

    def _execute(self, side: _Side, progress: Progress, *, traced: bool) -> None:
        recorder, command, times = side.recorder, side.recorder.command, side.traced if traced else side.untraced
        progress(len(times), 0, str(command))
        self._runs = None
        self._stop_for(self._chores.before(command))
        try:
            execution = (recorder.trace if traced and isinstance(recorder, Tracing) else recorder.time)(len(times))
        except CannotStart as error:
            self._stop_for(str(error))
        finally:
            untidy = self._chores.after(command)
        if execution.trouble:
            self._complain(f"{command} {execution.trouble}")
            if execution.interrupted:
                raise KeyboardInterrupt
            recorder.trouble = execution.trouble
            return
        side.first = side.first or execution.seconds
        if traced and isinstance(recorder, Tracing) and recorder.missed_brief_threads and not side.is_resampled:
            self._stop_for(untidy)
            side.is_resampled = True
            self._execute(side, progress, traced=True)
            return
        times.append(execution.seconds)
        self._stop_for(untidy)
        self._advise(side, execution.seconds)

    def _stop_for(self, obstacle: str | None) -> None:
        """Stop if there is an obstacle. That is wrong usage until both sides have something to keep."""
        if not obstacle:
            return
        if not self.complaint and not all(side.traced or side.untraced for side in self._sides):
            raise UserError(obstacle)
        self._complain(obstacle)
        self.is_cut_short = True
        raise _Stopped

    def _complain(self, text: str) -> None:
        self.complaint = f"{self.complaint}; and {text}" if self.complaint not in (None, text) else text

    def _advise(self, side: _Side, seconds: float) -> None:
        command = side.recorder.command
        if not side.is_near_timeout and (warning := stopping.timeout_warning(seconds, command.timeout)):
            side.is_near_timeout = True
            self._say(f"warning: {command} {warning}")
        so_far = [each for own in self._sides for each in (*own.traced, *own.untraced)]
        if self._forecast and (len(so_far) > 1 or seconds > LONG_SECONDS):
            self._say(self._forecast(2 * fmean(so_far)))
            self._forecast = None

    def _check_first_executions(self, progress: Progress) -> None:
        """Stop if a side's first execution is unlike its later ones.

        The first was traced, so a second traced one must show that tracing is not the reason.
        """
        suspects = [side for side in self._sides if carry_over.stands_apart(side.first, side.untraced)]
        if suspects and len(suspects[0].traced) == 1:
            self._take_pair(progress, traced=True)
        for side in suspects:
            if carry_over.stands_apart(side.first, side.traced[1:]):
                command, later = side.recorder.command, median(side.untraced)
                trouble = carry_over.describe(side.first, later, command.folder or Path(), self._started)
                side.recorder.trouble, self._runs = trouble, None
                self._complain(f"{command} {trouble}")
        if self.complaint:
            raise _Stopped
