"""The processor, and the cores that this process may use."""

import os
import platform
from collections import Counter
from functools import cache
from pathlib import Path

_SYSFS = Path("/sys/devices/system/cpu")


def read_setting(relative: str) -> str | None:
    """One of the kernel's CPU settings, which containers and virtual machines often hide."""
    try:
        return (_SYSFS / relative).read_text().strip()
    except OSError:
        return None


@cache
def allowed_cores() -> tuple[int, ...]:
    """The affinity mask, with one hardware thread of every core before any core's second."""
    seen: Counter[str] = Counter()
    ranked = []
    for core in sorted(os.sched_getaffinity(0)):
        siblings = read_setting(f"cpu{core}/topology/thread_siblings_list") or str(core)
        ranked.append((seen[siblings], core))
        seen[siblings] += 1
    return tuple(core for _, core in sorted(ranked))


@cache
def _first_processor() -> dict[str, str]:
    block = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in block.splitlines())}


def hardware() -> dict[str, str]:
    """The facts that name this processor."""
    info = _first_processor()
    arm_part = f"{info.get('CPU implementer', 'unknown')} part {info.get('CPU part', 'unknown')}"
    facts = {
        "cpu": info.get("model name") or info.get("cpu") or arm_part,
        "architecture": platform.machine(),
        "cores": str(os.cpu_count()),
    }
    if "cpu family" in info:  # hypervisors give different generations one name
        facts["cpu generation"] = f"family {info['cpu family']} model {info.get('model')}"
    return facts


def environment() -> dict[str, str]:
    """The processor's settings, which can change while it stays the same."""
    facts = {
        "cores allowed": str(len(allowed_cores())),
        "microcode": _first_processor().get("microcode"),
        "cpu governor": read_setting(f"cpu{allowed_cores()[0]}/cpufreq/scaling_governor"),
    }
    return {key: value for key, value in facts.items() if value}


def is_virtual() -> bool:
    return "hypervisor" in _first_processor().get("flags", "").split()
