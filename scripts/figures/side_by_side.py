"""What the scripts that measure us beside a peer share: building it, taking turns, and the table."""

import ctypes
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from atomics.machine import cpu
from atomics.model import Params
from atomics.toolchain.cache import cached
from atomics.toolchain.logged import run_logged

STRATEGIES = ("native", "cas", "lock")  # the C++ peers take a strategy and a type by their places here
DTYPES = ("int32", "float64")
LEAST_TURNS = 5


def adds(strategy: str, dtype: str, threads: int, slots: int, indices: str = "uniform") -> Params:
    return {"strategy": strategy, "dtype": dtype, "threads": threads, "slots": slots, "indices": indices}


def build_peer(source: str, compiler: str, *flags: str) -> ctypes.CDLL:
    """A file of `peers/` as a shared library, so that it can run on the very addresses that our kernel does."""
    path, program = Path(__file__).with_name("peers") / source, shutil.which(compiler)
    if not program:
        raise SystemExit(f"{source} needs {compiler} on PATH")

    def build(folder: Path) -> None:
        command: list[str | Path] = [program, *flags, "-shared", path, "-o", folder / "peer.so"]
        run_logged(command, folder / "log.txt", what=f"compiling {source}", remedy=f"use a newer {compiler}")

    toolchain = repr([program, Path(program).stat().st_mtime])
    return ctypes.CDLL(str(cached("peers", [path.read_bytes(), toolchain, *flags], build) / "peer.so"))


def in_turns(
    contenders: Sequence[Callable[[], float]], turns: int, seconds: float, before: Callable[[], object] = lambda: None
) -> list[list[float]]:
    """Each contender's timings, after a turn to warm up. Who goes first rotates, and slow ones get fewer turns."""
    timings: list[list[float]] = [[] for _ in contenders]
    deadline = time.monotonic() + seconds
    for turn in range(turns + 1):
        before()
        for place in range(len(contenders)):
            which = (turn + place) % len(contenders)
            timings[which].append(contenders[which]())
        if turn >= LEAST_TURNS and time.monotonic() > deadline:
            break
    return [each[1:] for each in timings]


def paired_ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    return median(our / their for our, their in zip(ours, theirs, strict=True))


def within(ratio: float, tolerance: float) -> str:
    """A timing that is too short is as untrue as one that is too long."""
    return "yes" if abs(ratio - 1) <= tolerance else f"no, {'slower' if ratio > 1 else 'faster'}"


def processor() -> str:
    return f"{cpu.hardware()['cpu']}, {len(cpu.allowed_cores())} cores"


def start_table(title: str, hardware: str, method: str, *columns: str) -> None:
    print(f"\n### {title}\n\n{hardware}. {method}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(_spelled, cells)), "|", flush=True)


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 1000 else f"{cell:.4g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
