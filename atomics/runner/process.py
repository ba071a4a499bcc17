"""One worker process, seen from outside."""

import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import msgspec

from atomics.errors import UserError
from atomics.kokkos.tool_variables import REPORT_SECONDS, tool_setting
from atomics.model.protocol import PROTOCOL_VERSION, LoadTool, Plan, Reply, Request, Selection

Message = TypeVar("Message", Plan, Reply)

PLAN_SECONDS = 1800  # planning may compile
EXIT_SECONDS = 10
LEAST_IMPORT_SECONDS = 10  # Numba alone takes a few on a cold file system


@dataclass(frozen=True)
class Setup:
    """What to measure, and in which interpreter and environment."""

    selection: Selection
    timeout: float = 60  # for one case in one process
    python: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)


class WorkerLost(Exception):
    """It crashed or hung, and has been ended."""


class Worker:
    """It starts at once, imports `preload` besides its own modules, and then waits to be asked for a plan."""

    def __init__(self, setup: Setup, preload: Sequence[str] = ()) -> None:
        self._timeout = setup.timeout
        limit = max(setup.timeout, LEAST_IMPORT_SECONDS) if setup.selection.files else None
        self._selection = replace(setup.selection, import_seconds=limit, knows_library=True)
        self._tool = tool_setting({**os.environ, **setup.variables})
        self._measured = False
        self._plan: Plan | None = None
        self._is_planning = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        self._output, self._input = os.fdopen(our_output, "wb", buffering=0), os.fdopen(our_input, "rb")
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        try:
            self._process = subprocess.Popen(
                [setup.python, "-P", "-m", "atomics.harness.worker", str(their_input), str(their_output), *preload],
                env={**variables, **setup.variables, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=(their_input, their_output),
                process_group=0,  # Ctrl-C reaches the runner alone, which saves what it has
            )
        except OSError as error:
            raise UserError(f"cannot start {setup.python}: {error.strerror}") from error
        finally:
            os.close(their_input)
            os.close(their_output)

    def wait_until_idle(self) -> None:
        if (version := int(self._receive(PLAN_SECONDS).removeprefix(b"idle").strip() or 1)) > PROTOCOL_VERSION:
            self.kill()
            raise WorkerLost(f"it speaks protocol {version}; run this command with the newer atomics-bench")

    def plan_ahead(self) -> None:
        """Have it plan and rehearse while others do. `plan` waits for that."""
        self._send(replace(self._selection, rehearse=True))
        self._is_planning = True

    def plan(self) -> Plan:
        if self._plan:
            return self._plan
        if self._tool:
            try:
                self._accepted(LoadTool())
            except WorkerLost as lost:
                raise UserError(f"{'='.join(self._tool)}: while this tool was starting, {lost}") from lost
        self._plan = self._accepted(None if self._is_planning else self._selection)
        return self._plan

    @property
    def ended(self) -> bool:
        return self._output.closed

    def measure(self, request: Request) -> Reply:
        self._measured = True
        return self._ask(request, Reply, self._timeout)

    def dismiss(self) -> None:
        with suppress(BrokenPipeError):
            self._output.write(b"null\n")

    def close(self) -> None:
        """Let it finish, so that the next one has the machine to itself."""
        self.dismiss()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(REPORT_SECONDS if self._tool else EXIT_SECONDS)
        if self._tool and self._measured:
            sys.stderr.write(self._printed())
        self.kill()

    def kill(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        for stream in (self._output, self._input, self._log):
            stream.close()

    def _accepted(self, question: LoadTool | Selection | None) -> Plan:
        plan = self._ask(question, Plan, PLAN_SECONDS)
        if plan.refusal:
            self.kill()
            raise UserError(plan.refusal)
        return plan

    def _ask(self, question: LoadTool | Selection | Request | None, answer: type[Message], seconds: float) -> Message:
        """None stands for a question that has been sent."""
        if question:
            self._send(question)
        return msgspec.json.decode(self._receive(seconds), type=answer)

    def _send(self, question: LoadTool | Selection | Request) -> None:
        with suppress(BrokenPipeError):
            self._output.write(msgspec.json.encode(question) + b"\n")

    def _receive(self, seconds: float) -> bytes:
        try:
            poller = select.poll()
            poller.register(self._input)
            if not poller.poll(1000 * seconds):
                raise WorkerLost(f"timed out after {seconds:g} s")
            line = self._input.readline()
            if not line.endswith(b"\n"):
                raise WorkerLost(self._cause_of_death())
            return line
        except BaseException:
            self.kill()
            raise

    def _printed(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        status = self._process.returncode or 0
        if status == -signal.SIGALRM and (limit := self._selection.import_seconds):
            return f"importing {' or '.join(self._selection.files)} timed out after {limit:g} s; see --timeout"
        if status < 0:
            return f"the worker crashed: {signal.strsignal(-status)}"
        lines = self._printed().strip().splitlines()
        return f"the worker exited with status {status}" + (f": {lines[-1].strip()[:200]}" if lines else "")
