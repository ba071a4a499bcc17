"""Linux's perf events: where the threads of the programs that this thread starts are, at a fixed rate of their time."""

import ctypes
import errno
import mmap
import os
import platform
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import CLOCK_MONOTONIC

from atomics.errors import Unsupported

MMAP, LOST, COMM, THROTTLE, FORK, SAMPLE = 1, 2, 3, 5, 7, 9
BY_EXEC = 1 << 13  # in a COMM record's flags
Record = tuple[int, int, int, bytes]  # its time, type, flags and body

_OPEN = {"x86_64": 298, "aarch64": 241}
_SOFTWARE, _CPU_CLOCK, _IP_TID_TIME, _CLOSE_ON_EXEC = 1, 0, 7, 8
# disabled, inherit, exclude_kernel, exclude_hv, mmap, comm, enable_on_exec, task, watermark, sample_id_all, use_clockid
_FLAGS = sum(1 << bit for bit in (0, 1, 5, 6, 8, 9, 12, 13, 14, 18, 25))
_ATTRIBUTES = struct.Struct("IIQQQQQI40xi16x")
_HEAD, _TAIL = 1024, 1032
_RING_BYTES = max(1 << 17, mmap.PAGESIZE)


class Rings:
    """One for each processor. The events stay off in this process, and come on in a child when it starts a program."""

    def __init__(self, period: float) -> None:
        self._rings: dict[int, mmap.mmap] = {}
        fields = round(period * 1e9), _IP_TID_TIME, 0, _FLAGS, _RING_BYTES // 4, CLOCK_MONOTONIC
        attributes = _ATTRIBUTES.pack(_SOFTWARE, _ATTRIBUTES.size, _CPU_CLOCK, *fields)
        syscall, number = ctypes.CDLL(None, use_errno=True).syscall, _OPEN.get(platform.machine(), -1)
        for processor in range(os.sysconf("SC_NPROCESSORS_CONF")):
            file = syscall(number, ctypes.create_string_buffer(attributes), 0, processor, -1, _CLOSE_ON_EXEC)
            if file < 0 and ctypes.get_errno() == errno.ENODEV:  # it is offline
                continue
            if file < 0:
                raise self._refused(f"{os.strerror(ctypes.get_errno())}; {_remedy()}")
            try:
                self._rings[file] = mmap.mmap(file, mmap.PAGESIZE + _RING_BYTES)
            except OSError as error:
                os.close(file)
                raise self._refused(f"{error.strerror}; raise `ulimit -l`") from error
        if not self._rings:
            raise self._refused("the system has none")

    @property
    def files(self) -> list[int]:
        """Each becomes readable when its ring is filling."""
        return list(self._rings)

    def drain(self) -> Iterator[Record]:
        for ring in self._rings.values():
            head, tail = struct.unpack_from("QQ", ring, _HEAD)
            start = mmap.PAGESIZE + tail % _RING_BYTES
            data = ring[start : start + head - tail]
            data += ring[mmap.PAGESIZE : mmap.PAGESIZE + head - tail - len(data)]
            struct.pack_into("Q", ring, _TAIL, head)
            place = 0
            while place < len(data):
                kind, flags, size = struct.unpack_from("IHH", data, place)
                body = data[place + 8 : (place := place + size)]
                yield int.from_bytes(body[-8:], "little"), kind, flags, body

    def close(self) -> None:
        for file, ring in self._rings.items():
            ring.close()
            os.close(file)

    def _refused(self, why: str) -> Unsupported:
        self.close()
        return Unsupported(f"functions and libraries are not recorded, as perf's events were refused: {why}")


def _remedy() -> str:
    with suppress(OSError):
        if (level := int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())) > 2:
            return f"kernel.perf_event_paranoid is {level}, and 2 would do"
    return "a container must allow perf_event_open"
