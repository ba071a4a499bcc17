"""One execution of a user's program, which leaves no process behind."""

import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from time import perf_counter

import psutil

from atomics.errors import UserError

TAIL_BYTES, TAIL_LINES, TAIL_CHARACTERS = 4096, 4, 400
GRACE_SECONDS = 2  # for a process to end by itself, and again after SIGTERM
_PARENT_DEATH_SIGNAL, _CHILD_SUBREAPER = 1, 36


@dataclass(frozen=True)
class Command:
    """A program with its arguments, which is run without a shell."""

    words: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None

    def __str__(self) -> str:
        return shlex.join(self.words)

    def check(self) -> None:
        name = self.words[0]
        if not shutil.which(name, path=self.variables.get("PATH")):
            why = "no such program"
            if Path(name).exists():
                why = "not executable" if "/" in name else f"not on the PATH; write ./{name}"
            elif "=" in name or " " in name:
                why += (
                    "; the command is run without a shell, so set variables with `env`, and quote no more than a word"
                )
            raise UserError(f"{name}: {why}")


@dataclass
class Execution:
    """How it went. The processor's times include the children that the program waited for."""

    seconds: float = 0
    user: float = 0
    system: float = 0
    faults: int = 0
    trouble: str | None = None  # why it does not count, with the end of its output
    interrupted: bool = False
    last_words: str = ""


def execute(command: Command, *, attended: bool = False, unsaid: bytes | None = None) -> Execution:
    """An `attended` program gets our standard input, and its output goes to standard error, but for `unsaid` lines."""
    prctl, others = ctypes.CDLL(None).prctl, psutil.Process().children(recursive=True)
    prctl(_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that a process whose parent has gone is still found
    execution, tail, ended = Execution(), bytearray(), Event()
    try:
        process = subprocess.Popen(
            command.words,
            env={**os.environ, **command.variables},
            stdin=None if attended else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            close_fds=False,  # MPI's launchers hand their ranks a descriptor
            preexec_fn=lambda: prctl(_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0),
        )
    except OSError as error:
        raise UserError(f"{command.words[0]}: cannot start it: {error.strerror}") from error
    start = perf_counter()

    def wait() -> None:
        with suppress(ChildProcessError):  # it was ended, and reaped, below
            _, status, usage = os.wait4(process.pid, 0)
            execution.seconds, execution.user, execution.system = perf_counter() - start, *usage[:2]
            execution.faults, process.returncode = usage.ru_minflt + usage.ru_majflt, os.waitstatus_to_exitcode(status)
        ended.set()

    def read() -> None:
        while process.stdout and (chunk := os.read(process.stdout.fileno(), 1 << 16)):
            if unsaid and unsaid in chunk:
                chunk = b"".join(line for line in chunk.splitlines(keepends=True) if unsaid not in line)
            tail[:] = (tail + chunk)[-TAIL_BYTES:]
            if attended:
                sys.stderr.write(chunk.decode(errors="replace"))
                sys.stderr.flush()

    reader = Thread(target=read, daemon=True)
    try:
        Thread(target=wait, daemon=True).start()
        reader.start()
        ending = (
            _ending(process.returncode)
            if ended.wait(command.timeout)
            else f"timed out after {command.timeout:g} s (see --timeout)"
        )
        _end_descendants(others, GRACE_SECONDS * ended.is_set())
    except KeyboardInterrupt:
        ending, execution.interrupted = "was interrupted", True
        _end_descendants(others, 0)
    with suppress(RuntimeError):  # it never started
        reader.join(GRACE_SECONDS)
    process.returncode = process.returncode or 0  # Popen must not wait for a number that is free again
    execution.seconds = execution.seconds or perf_counter() - start
    execution.last_words = _last_words(tail)
    execution.trouble = ending and f"{ending}; {execution.last_words}"
    return execution


def _ending(status: int) -> str | None:
    if status < 0:
        return f"was ended by a signal ({signal.strsignal(-status)})"
    return f"exited with status {status}" if status else None


def _last_words(tail: bytearray) -> str:
    lines = [line.strip() for line in tail.decode(errors="replace").splitlines() if line.strip()]
    text = " | ".join(lines[-TAIL_LINES:])
    return (
        f"its output ended: {'…' * (len(text) > TAIL_CHARACTERS)}{text[-TAIL_CHARACTERS:]}"
        if text
        else "it printed nothing"
    )


def _end_descendants(others: list[psutil.Process], patience: float) -> None:
    """SIGTERM comes first, so that a launcher can end the ranks on other nodes."""

    def left() -> list[psutil.Process]:
        return [each for each in psutil.Process().children(recursive=True) if each not in others]

    psutil.wait_procs(left(), patience)
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        for each in (found := left()):
            with suppress(psutil.Error):
                each.send_signal(number)
        psutil.wait_procs(found, GRACE_SECONDS)
