"""One block of host memory: malloc, first touch and pinned allocation."""

import mmap
import os

from atomics.families import register
from atomics.model import Measurement
from atomics.model.axes import THREADS, Choice, Count, Family
from atomics.report.grouping import is_of
from atomics.report.views.primitives import Layout
from atomics.report.views.sweeps import Sweep

LARGEST_SHARE = 8
TERMS = {
    "first_touch": "only the first write to each fresh page",
    "malloc": "malloc, write one byte, free",
    "malloc_touch": "malloc, write to each page, free",
    "pinned": "cudaHostAlloc and cudaFreeHost",
}


def too_large(size: int) -> str | None:
    """The reason to skip a case that holds this many bytes at once."""
    if size > os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // LARGEST_SHARE:
        return f"the blocks would take more than 1/{LARGEST_SHARE} of the host's memory"
    return None


def is_host_memory(measurement: Measurement) -> bool:
    return is_of(measurement, "host_memory", "op", "bytes")


host_memory = Family(
    "host_memory",
    backend=Choice("cpu", "cuda"),
    op=Choice("malloc", "malloc_touch", "first_touch", "pinned"),
    bytes=Count(1 << 40),
    threads=THREADS,
)
LAYOUT = Layout("Host memory", "block", "op", TERMS)
TITLE = "Host memory cost against size"
SWEEP = Sweep("host-memory", TITLE, is_host_memory, "bytes", "size", lambda p: str(p["op"]), ("op",), False, "block")
register(host_memory, LAYOUT, [SWEEP], cpu=f"{__name__}.cpu:HostMemory", cuda=f"{__name__}.cuda:PinnedMemory")
