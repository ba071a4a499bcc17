"""A program's executions, traced and untraced, as a run."""

import platform
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from threading import Lock
from time import time

from atomics.errors import Unsupported
from atomics.machine import cpu, gpu, software
from atomics.model import INTERRUPTED, Measurement, Params, Run, Sample
from atomics.model import trace as tables
from atomics.model.parts import CPU_SECONDS, FAILURES, PROGRAM, TRACED_SECONDS, part
from atomics.profile.cases import parts_of, sample_shares
from atomics.profile.coverage import gaps_in, is_poorly_covered
from atomics.runner.program import Command, Execution, execute
from atomics.trace.collecting import OLD_VARIABLE_WARNING, collecting
from atomics.trace.excerpt import Excerpt, Extent, Totals, spans_between
from atomics.trace.facts import libraries, settings_in
from atomics.trace.listing import Lister
from atomics.trace.namespaces import Namespaces
from atomics.trace.recording import Reading, Sampling, usual_period
from atomics.trace.sources.modules import Modules
from atomics.trace.sources.shapes import launch_shapes
from atomics.trace.sources.spans import UNFLUSHED, Events, StackReader, error_names, span_rows
from atomics.trace.tallies import Tallies
from atomics.trace.timekeeper import Timekeeper

SAMPLES_A_THREAD, SHORTEST_PERIOD = 8, 2.03e-5  # for a program whose threads are too brief for the usual period
JIT_VARIABLES = {"PYTHONPERFSUPPORT": "1"}  # has Python, from 3.12, give each of its functions a frame with a name
LESS_RECURSION = "naming Python's frames leaves it less room to recurse; set PYTHONPERFSUPPORT=0"


@dataclass
class Recording:
    """One traced execution. Whoever runs `command` calls `extent.start`, and sets `execution` when it has ended."""

    command: Command
    tallies: Tallies
    sampling: Sampling | None
    extent: Extent
    execution: Execution | None = None
    events: Events | None = None  # once it has ended
    rows: list[tables.Row] | None = None  # likewise

    @property
    def is_complete(self) -> bool:
        """Whether its window has closed, or the program has come to its own end."""
        return bool(self.extent.last or (self.execution and not self.execution.interrupted))

    @property
    def ended_badly(self) -> bool:
        """What the program does after its window does not matter."""
        return bool(self.execution and self.execution.trouble and not self.extent.last)

    def so_far(
        self, number: int, modules: Modules, stacks: StackReader
    ) -> tuple[tables.Execution, list[tables.Row], Events]:
        """Only once its extent has begun."""
        first, last = self.extent.first, self._totals()
        assert first
        seconds, events, rows = max(0, last.time - first.time), last.events, self.rows
        if rows is None:
            spans = span_rows(number, events, modules, stacks)
            if first.events.processes:
                earlier = span_rows(number, first.events._replace(at_once=events.at_once), modules, stacks)
                spans = spans_between(earlier, spans, seconds)
            rows = [*(self.sampling.rows(number) if self.sampling else ()), *spans]
        period = self.sampling.period if self.sampling else 0
        # The program starts a moment before its clock does.
        seconds = max(seconds, sum(row.clock for row in rows if row.activity != "span"))
        user, system = max(0, last.user - first.user), max(0, last.system - first.system)
        faults = max(0, last.faults - first.faults)
        return tables.Execution(number, seconds, user, system, faults, period, events.uses_cuda), rows, events

    def _totals(self) -> Totals:
        if self.extent.last or not (ran := self.execution):
            return self.extent.last or self.extent.now()
        events = self.events or self.extent.events()
        return Totals(self.extent.started + ran.seconds, ran.user, ran.system, ran.faults, events)


class Tracing:
    """A trace while it is being made. Executions are numbered, so that two programs' can be paired."""

    missed_brief_threads = False  # the last execution's were too brief for its samples, so the next gets more

    def __init__(
        self,
        command: Command,
        folder: Path,
        *,
        names_generated_code: bool = True,
        excerpt: Excerpt | None = None,
        keeps_source: bool = True,
        shared: Reading | None = None,
    ) -> None:
        command.check()
        self.command, self._folder, self._excerpt = command, folder, excerpt
        self.trouble: str | None = None  # set by whoever takes a failed execution for a failure of the program
        self._collecting = collecting(command)
        self._gaps = list(self._collecting.gaps)
        self._created = datetime.now(UTC).isoformat(timespec="seconds")
        self._summing = Lock()  # a snapshot and the end of an execution would otherwise read the same modules at once
        self._untraced: dict[int, Execution] = {}
        self._traced: dict[int, Recording] = {}
        self._modules, self._reading, self._period = Modules(folder / "modules"), Reading(shared), usual_period()
        self._lister = Lister(self._reading.locations, folder / "modules") if keeps_source else None
        wanted = JIT_VARIABLES if names_generated_code else {}
        self._jit_variables = {name: value for name, value in wanted.items() if name not in command.environment()}
        (folder / "modules").mkdir()

    @property
    def has_closed_window(self) -> bool:
        return any(each.extent.last for each in list(self._traced.values()))

    def time(self, number: int) -> Execution:
        execution = execute(self.command)
        self._untraced |= {} if execution.trouble else {number: execution}
        return execution

    def trace(self, number: int, *, attended: bool = False) -> Execution:
        with self.recording(number) as recording:
            execution = recording.execution = execute(
                recording.command, attended=attended, unsaid=OLD_VARIABLE_WARNING, on_start=recording.extent.start
            )
        if execution.trouble and self._jit_variables and "RecursionError" in execution.last_words:
            execution.trouble += f"; {LESS_RECURSION}"
        return execution

    @contextmanager
    def recording(self, number: int) -> Iterator[Recording]:
        """Records the first program that this thread starts meanwhile, which must be `recording.command`."""
        folder, command, started = Path(mkdtemp(dir=self._folder)), self._collecting.command, time()
        variables = {"ATOMICS_TALLIES": str(folder), "ATOMICS_MODULES": f"{self._folder}/modules"}
        command = replace(command, variables={**self._jit_variables, **command.variables, **variables})
        with closing(Namespaces(folder)) as namespaces:
            tallies = Tallies(folder, namespaces)
            sampling = self._sampling(tallies)
            extent = Extent(self._excerpt, tallies, sampling, Timekeeper(Tallies(folder, namespaces)))
            recording = self._traced[number] = Recording(command, tallies, sampling, extent)
            try:
                yield recording
            finally:
                extent.end()
                if sampling:
                    sampling.stop()
                self._finish(number, recording)
                self._remove_perf_maps(recording, started)

    def as_run(self, settings: Params | None = None, *, beside: tables.Trace | None = None) -> Run:
        """Any thread may ask for it, also while the program runs."""
        begun = {number: each for number, each in dict(self._traced).items() if each.extent.first}
        recordings = {number: each for number, each in begun.items() if each.execution} or begun
        with self._summing:
            found = [self._so_far(number, recording) for number, recording in recordings.items()]
            events = [each for _, _, each in found]
            firsts = [each.extent.first.events for each in recordings.values() if each.extent.first]
            shapes = launch_shapes(zip(firsts, events, strict=True), self._modules)
        blocks = [block for number, each in recordings.items() for block in each.extent.timekeeper.blocks(number)]
        executions, rows = [facts for facts, _, _ in found], [row for _, own, _ in found for row in own]
        observed = tables.Trace(executions, rows, error_names(events), blocks, shapes=shapes)
        if self._lister:
            listings = self._reading.worker.submit(self._lister.listings, observed, beside).result()
            observed = replace(observed, listings=listings)
        parts, samplings = parts_of(observed), [each.sampling for each in recordings.values() if each.sampling]
        gaps = [*self._gaps, *self._modules.gaps, *sorted(self._reading.locations.gaps)]
        gaps += [gap for each in events for gap in each.gaps] + [gap for each in samplings for gap in each.gaps]
        if any(each.extent.last or not each.execution for each in recordings.values()):  # no process has ended yet
            gaps = [gap for gap in gaps if gap != UNFLUSHED]
        on_gpu = {"gpu": gpu.name(0), "driver": gpu.driver_version()} if observed.uses_cuda else {}
        return Run(
            [self._program(observed, parts, [*gaps, *gaps_in(observed)]), *parts],
            cpu.hardware() | {key: value for key, value in on_gpu.items() if value and key == "gpu"},
            {"kernel": platform.release(), **cpu.environment(), **settings_in(self.command.environment())}
            | libraries(file for each in samplings for file in each.mapped)
            | {key: value for key, value in on_gpu.items() if value and key == "driver"},
            {
                "command": shlex.join(["atomics", "trace", "--", *self.command.words]),
                "program": Path(self.command.words[0]).name,
                "recorded": " ".join([*self._collecting.recorded, *(["cpu"] if samplings else [])]),
                "processes": len(recordings),
                **(self._excerpt.as_settings() if self._excerpt else {}),
                **(settings or {}),
            },
            commit=software.commit(),
            created=self._created,
            partial=not all(each.is_complete for each in recordings.values()),
            kind="trace",
            trace=observed,
        )

    def _so_far(self, number: int, recording: Recording) -> tuple[tables.Execution, list[tables.Row], Events]:
        return recording.so_far(number, self._modules, self._reading.callers.stacks)

    def _sampling(self, tallies: Tallies) -> Sampling | None:
        try:
            return Sampling(self._reading, tallies, self._period)
        except Unsupported as refusal:
            self._gaps.append(str(refusal))
            return None

    def _finish(self, number: int, recording: Recording) -> None:
        """Its files are read at once, since the next command may write over them."""
        # What a failed execution recorded may say why, but it must not be mixed with whole ones.
        if not recording.execution or (recording.execution.trouble and len(self._traced) > 1):
            del self._traced[number]
            return
        self.missed_brief_threads = False
        if not recording.extent.first:
            return
        with self._summing:
            facts, recording.rows, recording.events = self._so_far(number, recording)
        if recording.sampling and is_poorly_covered(tables.Trace([facts], recording.rows)):
            life = facts.user / max(recording.sampling.threads_started, 1)
            period = max(SHORTEST_PERIOD, life / SAMPLES_A_THREAD)
            self.missed_brief_threads, self._period = period < self._period, min(period, self._period)

    def _remove_perf_maps(self, recording: Recording, started: float) -> None:
        """Python leaves them in /tmp, and only because we asked for them."""
        if recording.sampling and "PYTHONPERFSUPPORT" in self._jit_variables:
            for path in recording.sampling.perf_maps:
                with suppress(OSError), path.open("rb") as file:
                    if path.stat().st_mtime >= started and b" py::" in file.readline():
                        path.unlink()

    def _program(self, observed: tables.Trace, parts: list[Measurement], gaps: list[str]) -> Measurement:
        case, warnings = part(PROGRAM, Path(self.command.words[0]).name), list(dict.fromkeys(gaps))
        if self.trouble:
            failed_calls = [text for each in parts if FAILURES in each.counters for text in each.warnings]
            return Measurement(case, "failed", "; ".join([self.trouble, *failed_calls[:2]]), warnings=warnings)
        ended_badly = {n for n, each in dict(self._traced).items() if each.ended_badly}
        traced = {each.number: each for each in observed.executions if each.number not in ended_badly}
        timed: dict[int, Execution | tables.Execution] = {**(self._untraced or traced)}
        if not timed:
            after = self._excerpt.after if self._excerpt and not observed.executions else 0
            return Measurement(
                case, "skipped", f"did not reach its window (--after {after:g})" if after else INTERRUPTED
            )
        counters = {CPU_SECONDS: median(each.user + each.system for each in timed.values()), **sample_shares(observed)}
        if self._untraced and observed.executions:
            counters[TRACED_SECONDS] = median(each.seconds for each in observed.executions)
        samples = [Sample(number, [each.seconds]) for number, each in timed.items()]
        return Measurement(case, samples=samples, counters=counters, warnings=warnings)
