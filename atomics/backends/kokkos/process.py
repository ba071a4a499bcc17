"""The built program while it runs. It stays alive between cases, because starting CUDA takes longer than one."""

import atexit
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from atomics.kokkos.tool_variables import REPORT_SECONDS, for_any_kokkos
from atomics.machine.cpu import allowed_cores
from atomics.toolchain.logged import first_error

EXIT_SECONDS = 5


class ProgramLost(Exception):
    """It ended without answering."""


class Program:
    """The running program, spoken to through two pipes."""

    spins = False  # its idle threads do, so it cannot stay between cases

    def __init__(self, path: Path, variables: Mapping[str, str], *, pins_itself: bool, version: str = "") -> None:
        self._tool = for_any_kokkos(os.environ, version)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        self._output, self._input = os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb")
        self._process = subprocess.Popen(
            [path, str(their_input), str(their_output)],
            env={**_openmp_defaults(), **os.environ, **self._tool, **variables},
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            pass_fds=(their_input, their_output),
        )
        os.close(their_input)
        os.close(their_output)
        if not pins_itself:
            with suppress(ProcessLookupError):
                os.sched_setaffinity(self._process.pid, allowed_cores()[:1])
        atexit.register(self.quit)

    def send(self, *items: str | int | NDArray[Any]) -> None:
        with suppress(BrokenPipeError):  # the next answer says why
            for item in items:
                if isinstance(item, str):
                    self._output.write(np.int64(len(item)).tobytes() + item.encode())
                else:
                    self._output.write(item.data if isinstance(item, np.ndarray) else np.int64(item).tobytes())
            self._output.flush()

    def receive(self, count: int, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        size = count * np.dtype(dtype).itemsize
        content = self._input.read(size)
        if len(content) < size:
            raise ProgramLost(f"Kokkos ended with status {self._process.wait()}: {first_error(self.output())}")
        return np.frombuffer(content, dtype)

    def close_bench(self) -> None:
        """Waits until its memory is free, so that freeing does not overlap the next case."""
        if self.running:
            self.send("close")
            self.receive(1)
        if self.spins:
            self.quit()

    def output(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def quit(self) -> None:
        """Through Kokkos::finalize, where a tool writes its report."""
        self.send("quit")
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(REPORT_SECONDS if self._tool else EXIT_SECONDS)
        self._process.kill()
        atexit.unregister(self.quit)
        if self._tool:
            sys.stderr.write(self.output())


def _openmp_defaults() -> dict[str, str]:
    """The cores and the order of the CPU backend, unless the user's environment says otherwise."""
    cores = allowed_cores()
    return {
        "OMP_NUM_THREADS": str(len(cores)),
        "OMP_PROC_BIND": "close",
        "OMP_PLACES": ",".join(f"{{{core}}}" for core in cores),
        "KMP_BLOCKTIME": "10",  # milliseconds for which idle threads would spin beside the next case
    }
