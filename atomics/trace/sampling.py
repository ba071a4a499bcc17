"""Samples of a program's threads, added up by address while it runs."""

import os
import re
import select
import struct
from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import Thread
from time import monotonic_ns
from typing import NamedTuple

from atomics.machine.cpu import allowed_cores
from atomics.trace import perf
from atomics.trace.tallies import Tally

PERIOD = 0.001003  # of one thread's time; not round, so that it does not keep step with a program's timers
CORES_AT_FULL_RATE = 32
DRAIN_SECONDS = 0.1
# Runtimes whose threads spin while they wait. Their time is no work of the program's.
RUNTIME = re.compile(
    r"lib(?:gomp|omp|iomp5|nvomp|mpi\w*|open-pal|open-rte|pmix|uc[pst]|fabric|psm2|cuda|cupti|nvidia-.*|amdhip64"
    r"|hsa-runtime64|atomics-collector)$|mca_"
)
# Their loops ask the time, poll and yield. After a runtime's sample, a thread's samples in these files are taken as the
# runtime's for so many nanoseconds: in the C library only until the program's own code is seen again.
CLOCK = "[vdso]"
LINGERS = {"libc": 20_000_000, "libpthread": 20_000_000, CLOCK: 200_000_000}


class Place(NamedTuple):
    file: str
    offset: int  # zero in a runtime
    kernel: str  # the label of the Kokkos kernel that was running


@dataclass
class Profile:
    """One execution's samples."""

    period: float
    samples: Counter[Place] = field(default_factory=Counter)
    # Each period on the clock is shared between the threads that worked in it, or else between those that waited.
    periods: defaultdict[Place, float] = field(default_factory=lambda: defaultdict(float))
    files: set[str] = field(default_factory=set)  # all that were mapped as code
    lost: int = 0


@cache
def library_name(file: str) -> str:
    """Without its folder and its version."""
    return re.sub(r"(?:-r?\d[\w-]*|-[0-9a-f]{8})?\..*", "", file.rpartition("/")[2])


@cache
def is_runtime(file: str) -> bool:
    return ".so" in file and bool(RUNTIME.match(library_name(file)))


@contextmanager
def sampling(tallies: Path) -> Iterator[Profile]:
    """Of the programs that this thread starts meanwhile. Raises Unsupported where the system forbids it."""
    profile = Profile(PERIOD * -(-len(allowed_cores()) // CORES_AT_FULL_RATE))
    rings, sampler = perf.Rings(profile.period), _Sampler(profile, tallies)
    stop, stopping = os.pipe()

    def follow() -> None:
        poller = select.poll()
        for file in (stop, *rings.files):
            poller.register(file, select.POLLIN)
        while stop not in dict(poller.poll(1000 * DRAIN_SECONDS)):
            sampler.take(monotonic_ns(), rings.drain())

    thread = Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield profile
    finally:
        os.write(stopping, b".")
        thread.join()
        sampler.take(1 << 63, rings.drain())
        rings.close()
        os.close(stop)
        os.close(stopping)


class _Sampler:
    def __init__(self, profile: Profile, tallies: Path) -> None:
        self._profile, self._folder = profile, tallies
        self._waiting: list[perf.Record] = []
        self._maps: dict[int, list[tuple[int, int, int, str]]] = defaultdict(list)  # start, end, offset and file
        self._last_runtime: dict[int, tuple[int, str, bool]] = {}  # by thread: time, file, and whether it was left

    def take(self, until: int, records: Iterator[perf.Record]) -> None:
        """Later records wait, since another processor's ring may yet get earlier ones."""
        period = round(1e9 * self._profile.period)
        found = sorted([*self._waiting, *records])
        cut = bisect_right(found, (until - until % period,))
        self._waiting = found[cut:]
        samples: dict[int, list[tuple[int, str, int]]] = defaultdict(list)  # by process
        for time, kind, flags, body in found[:cut]:
            if kind == perf.SAMPLE:
                address, process, thread = struct.unpack_from("QII", body)
                samples[process].append((time, *self._resolved(process, thread, address, time)))
            else:
                self._note(kind, flags, body)
        slices: dict[int, list[Place]] = defaultdict(list)
        for process, own in samples.items():
            for (time, file, offset), kernel in zip(own, self._kernels(process, [s[0] for s in own]), strict=True):
                slices[time // period].append(Place(file, offset, kernel))
        for places in slices.values():
            self._profile.samples.update(places)
            sharing = [place for place in places if place.kernel or not is_runtime(place.file)] or places
            for place in sharing:
                self._profile.periods[place] += 1 / len(sharing)

    def _note(self, kind: int, flags: int, body: bytes) -> None:
        process, other = struct.unpack_from("II", body)
        if kind == perf.MMAP:
            start, length, offset = struct.unpack_from("QQQ", body, 8)
            file = os.fsdecode(body[32:].partition(b"\0")[0])
            self._profile.files.add(file)
            self._maps[process] = [each for each in self._maps[process] if not start <= each[0] < start + length]
            insort(self._maps[process], (start, start + length, offset, file))
        elif kind == perf.FORK and process != other:
            self._maps[process] = list(self._maps[other])
        elif kind == perf.COMM and flags & perf.BY_EXEC:
            self._maps[process] = []
        elif kind in (perf.LOST, perf.THROTTLE):
            self._profile.lost += struct.unpack_from("Q", body, 8)[0] if kind == perf.LOST else 1

    def _resolved(self, process: int, thread: int, address: int, time: int) -> tuple[str, int]:
        maps = self._maps[process]
        place = bisect_right(maps, (address + 1,))
        start, end, offset, file = maps[place - 1] if place else (0, 0, 0, "")
        if address >= end:
            return "", 0
        if is_runtime(file):
            self._last_runtime[thread] = time, file, False
            return file, 0
        if last := self._last_runtime.get(thread):
            seen, runtime, was_left = last
            if time - seen < LINGERS.get(library_name(file), 0) and (file == CLOCK or not was_left):
                return runtime, 0
            self._last_runtime[thread] = seen, runtime, True
        return file, address - start + offset

    def _kernels(self, process: int, times: list[int]) -> list[str]:
        path = next(filter(Tally.is_ready, self._folder.glob(f"{process}.*")), None)
        return Tally(path).kernels_at(times) if path else [""] * len(times)
