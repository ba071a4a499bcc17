"""A program's executions, traced and untraced, as a run."""

import os
import platform
import shlex
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from zlib import crc32

from atomics.errors import Unsupported
from atomics.machine import cpu, gpu, software
from atomics.model import INTERRUPTED, Measurement, Params, Run, Sample
from atomics.model.parts import CPU_SECONDS, FAILURES, FAULTS, PROGRAM, SYSTEM, part
from atomics.runner.program import Command, Execution, execute
from atomics.trace.collecting import LIBRARY, OLD_VARIABLE_WARNING, collecting
from atomics.trace.events import Events, Modules, enter_events
from atomics.trace.functions import Samples
from atomics.trace.hot_code import Binary
from atomics.trace.ledger import Ledger
from atomics.trace.sampling import Profile, library_name, sampling

MOST_LOST = 0.01  # of the samples, without a warning
HEAD_BYTES = 4096  # of a library: they hold its build id


class Tracing:
    """A trace while it is being made. Executions are numbered, so that two programs' can be paired."""

    def __init__(self, command: Command, folder: Path) -> None:
        command.check()
        self.command, self._folder = command, folder
        self.trouble: str | None = None  # set by whoever takes a failed execution for a failure of the program
        self._collecting = collecting(command)
        self._gaps = list(self._collecting.gaps)
        self._created = datetime.now(UTC).isoformat(timespec="seconds")
        self._untraced: dict[int, Execution] = {}
        self._traced: dict[int, Execution] = {}
        self._profiles: dict[int, Profile] = {}
        self._events: dict[int, Events] = {}
        self._modules, self._binary = Modules(folder / "modules"), cache(Binary)
        (folder / "modules").mkdir()

    def time(self, number: int) -> Execution:
        execution = execute(self.command)
        self._untraced |= {} if execution.trouble else {number: execution}
        return execution

    def trace(self, number: int, *, attended: bool = False) -> Execution:
        tallies, command = Path(mkdtemp(dir=self._folder)), self._collecting.command
        variables = {**command.variables, "ATOMICS_TALLIES": str(tallies), "ATOMICS_MODULES": f"{self._folder}/modules"}
        profile = None
        with ExitStack() as stack:
            try:
                profile = stack.enter_context(sampling(tallies))
            except Unsupported as refusal:
                self._gaps.append(str(refusal))
            execution = execute(replace(command, variables=variables), attended=attended, unsaid=OLD_VARIABLE_WARNING)
        # What a failed execution recorded may say why, but it must not be mixed with whole ones.
        if not (execution.trouble and self._traced):
            self._events[number] = Events.read(tallies)
            self._profiles |= {number: profile} if profile else {}
            self._traced[number] = execution
        return execution

    def as_run(self, settings: Params | None = None) -> Run:
        ledger, uses_cuda = Ledger(), any(events.uses_cuda for events in self._events.values())
        enter_events(ledger, self._events, self._modules)
        shares = Samples(self._profiles, self._binary).enter(ledger, cuda_is_timed=uses_cuda)
        for number, execution in (pair for pair in self._traced.items() if pair[1].system):
            entry, at_once = ledger["function", SYSTEM], (execution.user + execution.system) / execution.seconds
            entry.add(number, execution.system, shared=execution.system / max(1, at_once))
            entry.counters[FAULTS][number], entry.least = execution.faults, 0.0005
        parts = list(ledger.measurements(list(self._traced)))
        on_gpu = {"gpu": gpu.name(0), "driver": gpu.driver_version()} if uses_cuda else {}
        recorded = self._collecting.recorded + ["cpu"] * bool(self._profiles)
        return Run(
            [self._program(shares, parts), *parts],
            cpu.hardware() | {key: value for key, value in on_gpu.items() if value and key == "gpu"},
            {"kernel": platform.release(), **cpu.environment(), **self._libraries()}
            | {key: value for key, value in on_gpu.items() if value and key == "driver"},
            {
                "command": shlex.join(["atomics", "trace", "--", *self.command.words]),
                "program": Path(self.command.words[0]).name,
                "recorded": " ".join(recorded),
                "processes": len(self._traced),
                **(settings or {}),
            },
            commit=software.commit(),
            created=self._created,
            kind="trace",
        )

    def _program(self, shares: dict[str, float], parts: list[Measurement]) -> Measurement:
        case = part(PROGRAM, Path(self.command.words[0]).name)
        timed = self._untraced or {number: each for number, each in self._traced.items() if not each.trouble}
        gaps = [*self._gaps, *self._modules.gaps, *(gap for events in self._events.values() for gap in events.gaps)]
        lost = sum(profile.lost for profile in self._profiles.values())
        if lost > MOST_LOST * sum(profile.samples.total() for profile in self._profiles.values()):
            gaps.append("the system dropped samples, so the times of functions are too low")
        warnings = list(dict.fromkeys(gaps))
        if self.trouble:
            failed_calls = [text for each in parts if FAILURES in each.counters for text in each.warnings]
            return Measurement(case, "failed", "; ".join([self.trouble, *failed_calls[:2]]), warnings=warnings)
        if not timed:
            return Measurement(case, "skipped", INTERRUPTED)
        counters = {CPU_SECONDS: median(each.user + each.system for each in timed.values()), **shares}
        if self._untraced and self._traced:
            counters["traced seconds"] = median(each.seconds for each in self._traced.values())
        samples = [Sample(number, [each.seconds]) for number, each in timed.items()]
        return Measurement(case, samples=samples, counters=counters, warnings=warnings)

    def _libraries(self) -> dict[str, str]:
        """Each with a digest, which tells two builds of one version apart."""
        found: dict[str, set[str]] = {}
        for file in {file for profile in self._profiles.values() for file in profile.files if ".so" in file}:
            with suppress(OSError), Path(file).open("rb") as stream:
                digest = crc32(stream.read(HEAD_BYTES), os.fstat(stream.fileno()).st_size & 0xFFFFFFFF)
                if (name := Path(file).name) != LIBRARY:
                    found.setdefault(f"library {library_name(file)}", set()).add(f"{name} {digest:08x}")
        return {name: ", ".join(sorted(files)) for name, files in sorted(found.items())}
