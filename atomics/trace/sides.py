"""Two commands in turns: traced, or each measured by the result file that it writes."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from atomics.analysis.compare import compare
from atomics.analysis.margins import Margins
from atomics.errors import UserError
from atomics.machine import noise
from atomics.model import Measurement, Params, Run
from atomics.model.parts import PROGRAM, part
from atomics.runner.program import Command, Execution, execute
from atomics.runner.schedule import Progress
from atomics.runner.turns import as_side, pairing, pairs_to_take
from atomics.store.folder import as_one_run
from atomics.store.locate import read_file
from atomics.trace.tracing import Tracing

OUT = "{out}"
WORTH_SETTLING = 0.2  # of the program's change, for an uncertain part to be traced again


@contextmanager
def commands_in_turns(a: Command, b: Command) -> Iterator["Commands"]:
    if (OUT in str(a)) != (OUT in str(b)):
        raise UserError(f"--a-command and --b-command: put {OUT} in both, or in neither")
    kind = Reporting if OUT in str(a) else Tracing
    with TemporaryDirectory(prefix="atomics-") as first, TemporaryDirectory(prefix="atomics-") as second:
        yield Commands(kind(a, Path(first)), kind(b, Path(second)))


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
        run = as_one_run(self._runs, "") if self._runs else Run([])
        failed = [Measurement(part(PROGRAM, self.command.words[0]), "failed", self.trouble)] * bool(self.trouble)
        return replace(run, measurements=failed + run.measurements, settings=run.settings | settings)


class Commands:
    """The first execution that fails ends it, and `complaint` says how."""

    def __init__(self, a: Tracing | Reporting, b: Tracing | Reporting) -> None:
        self._sides, self._settings = (a, b), pairing()
        self.complaint: str | None = None
        self.load = noise.Load().at_start

    def measure(self, first_pairs: int, seconds: float, margins: Margins, progress: Progress) -> None:
        """A pair is traced before it is timed, which also warms the caches."""
        is_traced = True

        def is_undecided() -> bool:
            nonlocal is_traced
            findings = compare(*self.as_runs(), margins).findings
            undecided = [each for each in findings if each.verdict == "inconclusive"]
            if not isinstance(self._sides[0], Tracing):
                return bool(undecided)
            least = WORTH_SETTLING * (findings[0].added_seconds or 0)
            is_traced = findings[0].verdict == "slower" and any((e.added_seconds or 0) > least for e in undecided)
            return is_traced or findings[0].verdict == "inconclusive"

        for number in pairs_to_take(first_pairs, monotonic() + seconds, is_undecided):
            order = random.sample(self._sides, 2)
            steps = [(side, side.trace) for side in order if isinstance(side, Tracing) and is_traced]
            for side, step in [*steps, *((side, side.time) for side in order)]:
                progress(number, 0, str(side.command))
                if (execution := step(number)).trouble:
                    self.complaint = f"{side.command} {execution.trouble}"
                    if execution.interrupted:
                        raise KeyboardInterrupt
                    side.trouble = execution.trouble
                    return

    def as_runs(self, *, partial: bool = False) -> tuple[Run, Run]:
        a, b = (
            as_side(replace(side.as_run(self._settings), partial=partial), number, side.command.variables)
            for number, side in enumerate(self._sides)
        )
        return a, b
