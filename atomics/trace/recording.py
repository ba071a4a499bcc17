"""One execution while it is recorded: a thread that follows it, and another that folds what is seen into rows."""

import gc
import os
import select
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Thread
from time import monotonic_ns

from atomics.errors import Unsupported
from atomics.machine.cpu import allowed_cores
from atomics.model.trace import Row
from atomics.symbols.files import HeldFile, HeldFiles
from atomics.symbols.locations import Locations
from atomics.trace import perf
from atomics.trace.folding import Folder
from atomics.trace.naming import DataNames
from atomics.trace.sources.allocations import Allocations
from atomics.trace.sources.callers import Callers
from atomics.trace.sources.samples import Sampler
from atomics.trace.sources.sharing import Sharing
from atomics.trace.tallies import Tallies
from atomics.trace.unwinding import unwinding_library
from atomics.trace.windows import Window

PERIOD = 0.001003  # of one thread's time; not round, so that it does not keep step with a program's timers
CORES_AT_FULL_RATE = 32
BATCH = 20_000  # observations that are folded together
MOST_LOST = 0.01  # of the samples, without a warning


def usual_period() -> float:
    return PERIOD * -(-len(allowed_cores()) // CORES_AT_FULL_RATE)


class Reading:
    """What the executions of one program share: its files, and what has been read from them.

    Two programs that run in turns mostly have the same libraries, so one can be read `beside` the other.
    """

    def __init__(self, beside: "Reading | None" = None) -> None:
        self.files: HeldFiles = beside.files if beside else HeldFiles()
        self.locations: Locations = Locations(beside.locations if beside else None)
        self.names, self.sharing = DataNames(self.locations), Sharing(self.locations)
        # The only thread that touches the locations and the rows.
        self.worker: ThreadPoolExecutor = beside.worker if beside else ThreadPoolExecutor(1)
        self.callers = Callers(self.files, self.locations, self.worker)


class Sampling:
    """Of the first program that this thread starts from now on, with its children.

    Raises Unsupported where the system forbids it.
    """

    def __init__(self, reading: Reading, tallies: Tallies, period: float) -> None:
        self.period, self.gaps = period, list[str]()
        try:
            unwinder = unwinding_library()
        except Unsupported as refusal:
            unwinder = None
            self.gaps.append(str(refusal))
        self._allocations = None  # it may start a compiler, which perf would take for the program if it came later
        try:
            self._allocations = Allocations(tallies, reading.locations, unwinder)
        except Unsupported as refusal:
            self.gaps += [str(refusal)] if unwinder else []  # or else the same want of a compiler would be said twice
        try:
            self._rings = perf.Rings(period, with_stacks=bool(unwinder))
        except Unsupported:
            if self._allocations:
                self._allocations.close()
            raise
        if unwinder and not self._rings.stack_bytes:
            self.gaps.append("samples have no call stacks, as too little memory may be locked; raise `ulimit -l`")
        self._reading = reading
        self._folder = Folder(reading.locations, reading.names.with_heap(self._allocations), reading.sharing)
        self._sampler = Sampler(self._rings, period, reading.files, unwinder, tallies, self._keep, self._allocations)
        self._windows: list[Window] = []
        self._unfolded = 0
        self._stop = os.eventfd(0)
        gc.freeze()  # a walk through all that earlier executions left would take longer than the rings last
        self._thread = Thread(target=self._follow, daemon=True)
        self._thread.start()

    @property
    def mapped(self) -> set[HeldFile]:
        return set(self._sampler.processes.mapped)

    @property
    def threads_started(self) -> int:
        return self._sampler.processes.threads_started

    @property
    def perf_maps(self) -> set[Path]:
        return set(self._sampler.processes.perf_maps)

    def pause(self) -> None:
        self._sampler.is_paused = True

    def resume(self) -> None:
        self._sampler.is_resuming = True

    def stop(self) -> None:
        """The program may run on, and no longer pays anything."""
        if not self._rings.files:
            return
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        gc.unfreeze()
        self._rings.close()
        self._sampler.processes.close()
        os.close(self._stop)
        if self._allocations:
            self._allocations.close()
            self.gaps += self._allocations.gaps
        if self._sampler.lost > MOST_LOST * self._sampler.offered:
            self.gaps.append("the system dropped samples, so the times of functions are too low")

    def rows(self, execution: int) -> list[Row]:
        """Those so far, with their names, lines and sites. Any thread may ask."""

        def described() -> list[Row]:
            self._fold()
            self._reading.locations.describe(rows := list(self._folder.rows.of(execution)))
            return rows

        return self._reading.worker.submit(described).result()

    def _follow(self) -> None:
        with select.epoll() as poller:
            for file in (self._stop, *self._rings.files):
                poller.register(file, select.EPOLLIN)
            try:
                while self._stop not in dict(poller.poll(max(0, self._sampler.next_poll - monotonic_ns()) / 1e9)):
                    self._sampler.advance()
                self._sampler.advance(is_last=True)
            except Exception as error:  # whatever goes wrong here, the program runs on
                self._note_failure(error)

    def _keep(self, window: Window) -> None:
        self._windows.append(window)
        self._unfolded += 1 + sum(1 for _ in window.everything())
        if self._unfolded > BATCH:
            self._unfolded = 0
            with suppress(RuntimeError):  # Python is shutting down
                self._reading.worker.submit(self._fold).add_done_callback(self._check)

    def _fold(self) -> None:
        is_last = not self._rings.files
        count = len(self._windows)  # the other thread may append meanwhile
        windows, self._windows[:count] = self._windows[:count], []
        self._folder.fold(windows)
        if self._allocations:
            self._allocations.book(self._folder.rows)
            self._allocations.end_fold(windows[-1].end if windows else 0, is_last=is_last)

    def _check(self, folding: Future[None]) -> None:
        if error := folding.exception():
            self._note_failure(error)

    def _note_failure(self, error: BaseException) -> None:
        self.gaps.append(f"some samples are missing after an internal error: {error!r}")
