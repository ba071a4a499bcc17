"""Conditions that make timings noisy, each with its remedy."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from atomics.machine import cpu, gpu

LOOK_SECONDS = 0.15
BUSY_SHARE = 0.3


class Hazard(NamedTuple):
    condition: str
    remedy: str


class Load:
    """How many of the allowed cores other work keeps busy, where that is enough to disturb timings.

    The load average would not do: it lags by a minute, and so holds the run before this one.
    """

    def __init__(self) -> None:
        self._start = _ticks(), _own_seconds()
        time.sleep(LOOK_SECONDS)
        self.at_start = self.so_far()

    def so_far(self) -> float | None:
        """A process of our own counts as other work until it has ended."""
        (ticks, own), count = self._start, len(cpu.allowed_cores())
        busy, everything = (later - earlier for earlier, later in zip(ticks, _ticks(), strict=True))
        cores = round((busy - (_own_seconds() - own) * os.sysconf("SC_CLK_TCK")) / max(everything, 1) * count, 1)
        return cores if cores > BUSY_SHARE * count else None


def _own_seconds() -> float:
    return sum(os.times()[:4])


def _ticks() -> tuple[int, int]:
    """The allowed cores' busy time, and all their time."""
    names = {f"cpu{core}" for core in cpu.allowed_cores()}
    rows = [row for line in Path("/proc/stat").read_text().splitlines() if (row := line.split()) and row[0] in names]
    everything = sum(int(ticks) for row in rows for ticks in row[1:9])
    return everything - sum(int(row[4]) + int(row[5]) for row in rows), everything


def hazards() -> Iterator[Hazard]:
    cores = cpu.allowed_cores()
    if len(cores) == 1:
        yield Hazard("only one core is allowed, so nothing contends", "widen the affinity mask (srun -c, taskset)")
    if (average := os.getloadavg()[0]) > 0.25 * (os.cpu_count() or 1):
        yield Hazard(f"the load average is {average:.1f}", "stop other work, or ask for an exclusive node")
    if (governor := cpu.environment().get("cpu governor", "performance")) != "performance":
        yield Hazard(f"the CPU governor is {governor}", "cpupower frequency-set -g performance")
    if cpu.read_setting("intel_pstate/no_turbo") == "0" or cpu.read_setting("cpufreq/boost") == "1":
        yield Hazard("turbo makes the clock follow load and heat", "switch it off, or use more --processes")
    if cpu.is_virtual():
        yield Hazard("this is a virtual machine, whose cores can move and be shared", "use more --processes")
    if busy := gpu.busy_devices():
        yield Hazard(f"GPU {', '.join(map(str, busy))} is in use", "choose an idle one with --device")
    if os.environ.get("CUDA_LAUNCH_BLOCKING", "0") != "0":
        yield Hazard("CUDA_LAUNCH_BLOCKING adds the launch to every kernel's time", "unset it")
