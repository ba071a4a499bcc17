"""The kernel for an atomic case, and the shape of its launch. Needs no GPU."""

from dataclasses import dataclass

from atomics.backends.cuda.compiler import Binary, compile_source, kernel_source
from atomics.backends.placement import power_of_two_from
from atomics.families.atomic.scatter import SIGNS, Scatter
from atomics.scattering import HEADER
from atomics.scattering.plan import SMALL_BYTES

WARP = 32
BLOCK = 256
LOCK_COUNT = 1 << 17  # desul's device lock table
MOST_PRIVATE_BYTES = SMALL_BYTES


@dataclass(frozen=True)
class Multiprocessors:
    """What a launch's shape depends on; by default an H100's."""

    count: int = 132
    threads: int = 2048  # of each
    shared_bytes: int = 228 << 10


@dataclass(frozen=True)
class ScatterKernel:
    """A compiled kernel and the shape of its launch."""

    binary: Binary
    block: int
    shared_bytes: int


def compile_scatter(scatter: Scatter, architecture: int, gpu: Multiprocessors | None = None) -> ScatterKernel:
    size = scatter.storage.itemsize
    macros: dict[str, object] = {"DTYPE": scatter.dtype, "OP": f"op_{scatter.op}", "LOCK_COUNT": LOCK_COUNT}
    macros |= {f"{axis}_{getattr(scatter, axis)}".upper(): 1 for axis in ("order", "scope", "memory")}
    if scatter.strategy == "privatized":
        gpu = gpu or Multiprocessors()
        room = min(MOST_PRIVATE_BYTES, power_of_two_from(gpu.shared_bytes / 2) // 2)
        even_share = -(-scatter.threads // (2 * gpu.count * WARP)) * WARP
        file, block = "privatized.cu", min(max(even_share, BLOCK), gpu.threads // 2)
        fits = scatter.slots * size <= room
        macros |= {"BLOCK": gpu.threads // 2, "FITS": int(fits), "SUBTRACTS": int(SIGNS[scatter.op] < 0)}
        shared_bytes = min(room, scatter.slots * size * gpu.threads // 2)
    else:
        file, block = "scatter.cu", min(BLOCK, scatter.threads)
        macros |= {"BLOCK": BLOCK, "STRATEGY": scatter.strategy, "INITIAL": scatter.initial}
        macros |= {"USED": int(scatter.uses_result)}
        shared_bytes = scatter.slots * size if scatter.memory == "shared" else 0
    if narrow := scatter.narrow:
        macros |= {"DTYPE": "Narrow", "NARROW": narrow, "SCALAR": narrow.removesuffix("x2")}
        macros |= {"BRAIN": int(narrow.startswith("b")), "PARTS": size // 2}
    files = "instructions.cuh", *["narrow.cuh"] * bool(narrow), "strategies.cuh", file
    source = HEADER.read_text() * (file == "privatized.cu") + kernel_source(*files)
    return ScatterKernel(compile_source(source, architecture, **macros), block, shared_bytes)
