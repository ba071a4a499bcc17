"""What /proc tells of threads without stopping them: where they sleep, and how their time was spent.

Perf's timer only samples a thread that runs, and without privileges only while it is outside the kernel.
"""

import os
import platform
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from time import monotonic_ns
from typing import NamedTuple

from atomics.trace.processes import Frames, Process, proc_bytes
from atomics.trace.unwinding import REGISTERS
from atomics.trace.windows import Seen, ThreadTimes

STACK_BYTES = 1 << 14
MOST_GUESSES = 16  # of a frame pointer
MOST_WITHOUT_POINTER = 16  # frames. One of so many has saved the pointer, so such a stack ended for another reason.
RECORD_BYTES = 16  # a saved frame pointer and a return address, which lie at a multiple of their size
MOST_REMEMBERED = 4096
_FUTEX = {"x86_64": b"202", "aarch64": b"98"}.get(platform.machine())
_CONTENDED, _OWNER_AT = b"0x2", 8  # of glibc's mutex: the value that waiters sleep on, and where its holder's id is
_TICKS = os.sysconf("SC_CLK_TCK")
_ONLY_THE_STACK_POINTER = 1 << REGISTERS.stack


class _Reading(NamedTuple):
    """A thread's totals at one time."""

    time: float
    running: float
    system: float
    ready: float


class Threads:
    """What /proc says of the threads of one execution."""

    def __init__(self) -> None:
        self._readings: dict[int, _Reading] = {}
        self._idle: set[int] = set()  # that did not run in the last window, and so sleep where they did
        self._stacks: dict[tuple[int, bytes], Frames] = {}  # by thread, and the call that it slept in

    def sleeping(self, processes: Iterable[Process]) -> Iterator[Seen]:
        for process, thread in _each_thread(processes):
            if thread not in self._readings and (reading := _read_totals(process, thread)):
                self._readings[thread] = reading
            call = _read(process, thread, "syscall")
            if b" " in call and (frames := self._frames(process, thread, call)):  # or it says "running"
                number, *arguments, stack, _ = call.split()
                address, _, value = arguments[:3] or (b"", b"", b"")  # in a page fault, it has none
                futex = int(address, 16) if number == _FUTEX else 0
                holder = _holder(process, futex) if futex and value == _CONTENDED else 0
                yield Seen(
                    monotonic_ns(), process, thread, frames, futex=futex, sleeping_stack=int(stack, 16), holder=holder
                )

    def times(self, processes: Iterable[Process]) -> dict[int, ThreadTimes]:
        """The times of each thread since the last call."""
        found, readings = {}, {}
        for process, thread in _each_thread(processes):
            if now := _read_totals(process, thread):
                readings[thread] = now
                if before := self._readings.get(thread):
                    passed, running, system, ready = (max(0, a - b) for a, b in zip(now, before, strict=True))
                    found[thread] = ThreadTimes(running, system, ready, max(0, passed - running - ready))
        self._readings = readings
        self._idle = {thread for thread, times in found.items() if not times.running}
        return found

    def _frames(self, process: Process, thread: int, call: bytes) -> Frames | None:
        known = self._stacks.get((thread, call))
        if known and thread in self._idle:
            return known
        *_, pointer, address = (int(word, 16) for word in call.split()[1:])
        stack = process.memory(pointer, STACK_BYTES)
        if _read(process, thread, "syscall") != call:  # it woke meanwhile, and may have written over its stack
            return known
        if len(self._stacks) > MOST_REMEMBERED:
            self._stacks.clear()
        frames = self._stacks[thread, call] = _unwound(process, pointer, address, stack)
        return frames


def _unwound(process: Process, pointer: int, address: int, stack: bytes) -> Frames:
    """The frames of a sleeping thread.

    /proc gives no frame pointer. Where the unwinding needs one, it is looked for on the stack, by the return address
    beside it. The saved pointer tells nothing, since a caller without frame pointers may keep any value there.
    """
    registers = [0] * len(REGISTERS.in_perf)
    registers[REGISTERS.stack], registers[-1] = pointer, address
    frames = process.unwind(registers, stack, _ONLY_THE_STACK_POINTER)
    if process.is_whole(frames) or len(frames) > MOST_WITHOUT_POINTER:
        return frames
    words = array("Q", stack[: len(stack) // 8 * 8])
    records = (
        pointer + offset
        for offset in range(-pointer % RECORD_BYTES, 8 * len(words) - 8, RECORD_BYTES)
        if process.region_at(words[offset // 8 + 1])
    )
    guesses = []
    for registers[REGISTERS.frame] in islice(records, MOST_GUESSES):
        guesses.append(process.unwind(registers, stack, _ONLY_THE_STACK_POINTER | 1 << REGISTERS.frame))
    # A record that an earlier call left behind ends the stack too soon, and an outer one skips frames.
    return max(filter(process.is_whole, guesses), key=len, default=frames)


def _each_thread(processes: Iterable[Process]) -> list[tuple[Process, int]]:
    return [(process, thread) for process in processes for thread in process.threads]


def _holder(process: Process, mutex: int) -> int:
    thread = int.from_bytes(process.memory(mutex + _OWNER_AT, 4), "little")
    return thread if thread in process.threads else 0


def _read_totals(process: Process, thread: int) -> _Reading | None:
    with suppress(ValueError, IndexError):  # it has ended, or the kernel keeps no such account
        running, ready, _ = map(int, _read(process, thread, "schedstat").split())
        system = int(_read(process, thread, "stat").rpartition(b")")[2].split()[12])
        return _Reading(monotonic_ns() / 1e9, running / 1e9, system / _TICKS, ready / 1e9)
    return None


def _read(process: Process, thread: int, name: str) -> bytes:
    return proc_bytes(f"/proc/{process.pid}/task/{thread}/{name}", 0, 1024)
