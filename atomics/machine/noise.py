"""Conditions that make timings noisy, each with its remedy."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from atomics.machine import cpu, gpu


class Hazard(NamedTuple):
    condition: str
    remedy: str


def hazards() -> Iterator[Hazard]:
    cores = cpu.allowed_cores()
    if len(cores) == 1:
        yield Hazard("only one core is allowed, so nothing contends", "widen the affinity mask (srun -c, taskset)")
    if (load := os.getloadavg()[0]) > 0.25 * (os.cpu_count() or 1):
        yield Hazard(f"the load average is {load:.1f}", "stop other work, or ask for an exclusive node")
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
