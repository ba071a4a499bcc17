"""What the collector added up inside one process. collector/tally.h describes the file."""

from collections.abc import Iterator
from enum import IntEnum, IntFlag
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_MARKS = 1 << 17
_ROW = [(name, "u8") for name in ("count", "nanoseconds", "covered", "bytes", "hash")]
_ROW += [(name, "u4") for name in ("kind", "label", "name", "length")]
_LAYOUT = np.dtype(
    [
        *((name, "u8") for name in ("flags", "first", "last", "rows", "marks", "name_bytes")),
        ("timeline", [("time", "u8"), ("row", "u8")], _MARKS),
        ("table", _ROW, 1 << 15),
        ("names", "u1", 1 << 24),
    ]
)
Kind = IntEnum(
    "Kind",
    "HOST_KERNEL DEVICE_LAUNCH REGION KOKKOS_ALLOCATION KOKKOS_FENCE "
    "GPU_KERNEL GPU_COPY CUDA_CALL CUDA_FAILURE TROUBLE",
)
Flag = IntFlag("Flag", "USES_KOKKOS USES_CUDA CUDA_FLUSHED")


class Row(NamedTuple):
    kind: Kind
    name: str
    label: str  # of the Kokkos kernel that launched it, if any
    times: int
    seconds: float
    covered: float  # the seconds of it that other rows account for
    size: int


class Tally:
    """It can be read while its process still runs."""

    def __init__(self, path: Path) -> None:
        self._data: Any = np.memmap(path, _LAYOUT, "r", shape=(1,)).view(np.ndarray)[0]

    @staticmethod
    def is_ready(path: Path) -> bool:
        return path.stat().st_size == _LAYOUT.itemsize

    @property
    def flags(self) -> Flag:
        return Flag(int(self._data["flags"]))

    @property
    def lifetime(self) -> tuple[int, int]:
        """Its first and last event, in nanoseconds."""
        return int(self._data["first"]), int(self._data["last"])

    def rows(self) -> Iterator[Row]:
        table = self._data["table"][: self._data["rows"]].tolist()
        for number, (count, nanoseconds, covered, size, _, kind, label, *_) in enumerate(table):
            if number and count:
                seconds = nanoseconds / 1e9, min(covered, nanoseconds) / 1e9
                yield Row(Kind(kind), self._name(number), self._name(label), count, *seconds, size)

    def kernels_at(self, times: list[int]) -> list[str]:
        """The label of the Kokkos kernel that ran on the host at each time, or an empty one."""
        count = int(self._data["marks"])
        recent = self._data["timeline"][np.arange(max(0, count - _MARKS // 2), count) % _MARKS]
        rows = np.append(np.uint64(0), recent["row"])[np.searchsorted(recent["time"], np.array(times, "u8"), "right")]
        names = {row: self._name(row) for row in set(rows.tolist())}
        return [names[row] for row in rows.tolist()]

    def _name(self, number: int) -> str:
        start, length = self._data["table"][number].tolist()[-2:]
        return str(self._data["names"][start : start + length].tobytes().decode(errors="replace"))
