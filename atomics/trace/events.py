"""What the collector added up, as parts of a program: kernels, regions, allocations and calls."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from atomics.codegen.binaries.images import images_in
from atomics.model.parts import COUNT, FAILURES, POOL_RELEASE
from atomics.model.sites import Site
from atomics.scan.reading import read_images
from atomics.trace.ledger import Ledger, labelled, readable
from atomics.trace.tallies import Flag, Kind, Row, Tally

ALLOCATING = re.compile(r"cuda(?:Malloc|Free|HostAlloc)|cuMem(?:Alloc|Free|HostAlloc|Create|Release|Map|Unmap)")
SYNCHRONISING = re.compile(r"Synchronize")
UNFLUSHED = "a process ended without its exit handlers, so its last kernels are missing"
LAUNCH_ONLY = "it runs on a device that is not recorded, so this is only the time of its launch"
POOL_AND_IPC = "memory from a pool cannot be shared this way; in Kokkos, turn IMPL_CUDA_MALLOC_ASYNC off"


class Events(NamedTuple):
    """Of one execution."""

    processes: list[tuple[Flag, list[Row]]]
    at_once: float  # how many of them were alive together, on average

    @classmethod
    def read(cls, folder: Path) -> Self:
        tallies = [Tally(path) for path in folder.iterdir() if Tally.is_ready(path)]
        lives = sorted(tally.lifetime for tally in tallies)
        span = reached = 0
        for first, last in lives:
            span, reached = span + max(0, last - max(first, reached)), max(reached, last)
        at_once = sum(last - first for first, last in lives) / span if span else 1
        return cls([(tally.flags, list(tally.rows())) for tally in tallies], at_once)

    def rows(self, *kinds: Kind) -> Iterator[Row]:
        return (row for _, rows in self.processes for row in rows if row.kind in kinds)

    @property
    def uses_cuda(self) -> bool:
        return any(Flag.USES_CUDA in flags for flags, _ in self.processes)

    @property
    def gaps(self) -> list[str]:
        cut = any(Flag.USES_CUDA in flags and Flag.CUDA_FLUSHED not in flags for flags, _ in self.processes)
        return [row.name for row in self.rows(Kind.TROUBLE)] + [UNFLUSHED] * cut


class Modules:
    """The GPU code that the program really loaded, of which only the kernels that ran are read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sites: dict[str, list[Site]] = {}
        self.gaps: set[str] = set()

    def sites(self, symbols: Collection[str]) -> Mapping[str, list[Site]]:
        if new := set(symbols) - self._sites.keys():
            self._sites |= {symbol: [] for symbol in new}
            images = [image for path in sorted(self._folder.iterdir()) for image in images_in(path, path.name)]
            for reading in read_images([image for image in images if not image.unread], lambda *_: None, new):
                self.gaps |= {f"a GPU module was not read: {reading.unread}"} if reading.unread else set()
                for found in (each for each in reading.functions if each.symbol in new):
                    self._sites[found.symbol] += [s for s in found.sites if s not in self._sites[found.symbol]]
        return self._sites


def enter_events(ledger: Ledger, executions: Mapping[int, Events], modules: Modules) -> None:
    def every(*kinds: Kind) -> list[Row]:
        return [row for events in executions.values() for row in events.rows(*kinds)]

    on_gpu = every(Kind.GPU_KERNEL)
    names = readable({row.name for row in on_gpu})
    labels = labelled({row.label for row in on_gpu} | {row.name for row in every(Kind.HOST_KERNEL, Kind.DEVICE_LAUNCH)})
    for execution, events in executions.items():
        for flags, rows in events.processes:
            for row in rows:
                name = labels[row.label] or names[row.name] if row.kind == Kind.GPU_KERNEL else labels.get(row.name)
                _enter(ledger, execution, row._replace(name=name or row.name), Flag.USES_CUDA in flags, events.at_once)
    sites, symbols = modules.sites(names), defaultdict(set)
    for row in on_gpu:
        symbols[labels[row.label] or names[row.name]].add(row.name)
    for name, own in symbols.items():
        entry = ledger["kernel", name]
        entry.isa, entry.sites = "sass", [site for symbol in sorted(own) for site in sites[symbol]]
    _explain_failures(ledger, every(Kind.CUDA_FAILURE))


def _enter(ledger: Ledger, execution: int, row: Row, cuda_is_timed: bool, at_once: float) -> None:
    own, covered = (row.seconds - row.covered) / at_once, row.covered / at_once
    match row.kind:
        case Kind.HOST_KERNEL | Kind.GPU_KERNEL | Kind.GPU_COPY:
            entry = ledger["kernel", row.name]
            entry.params["device"] = "cpu" if row.kind == Kind.HOST_KERNEL else "gpu"
            entry.add(execution, row.seconds, own=own, count=row.times)
        case Kind.DEVICE_LAUNCH if not cuda_is_timed:
            entry = ledger["kernel", row.name]
            entry.warnings = [LAUNCH_ONLY]
            entry.add(execution, row.seconds, count=row.times)
        case Kind.REGION:
            (entry := ledger["region", row.name]).add(execution, row.seconds, count=row.times)
        case Kind.KOKKOS_ALLOCATION:
            (entry := ledger["allocation", row.name]).add(execution, 0, count=row.times)
        case Kind.KOKKOS_FENCE:  # with CUDA, the synchronise within it has the same time
            entry = ledger["call", row.name]
            entry.params |= {"fence": "kokkos", "waiting": True}
            entry.add(execution, row.seconds, shared=own * (not cuda_is_timed), count=row.times)
        case Kind.CUDA_CALL:
            entry = ledger[key := _call(row.name)]
            entry.params |= {"pool": "Async" in row.name or row.name == POOL_RELEASE} if key[0] == "allocation" else {}
            entry.params |= {"fence": "cuda", "waiting": True} if SYNCHRONISING.search(row.name) else {}
            entry.add(execution, row.seconds, own=own, shared=covered, count=row.times)
        case Kind.CUDA_FAILURE:
            ledger[_call(row.name.partition(" ")[0])].counters[FAILURES][execution] += row.times
            return
        case _:
            return
    entry.counters["bytes"][execution] += row.size


def _call(function: str) -> tuple[str, str]:
    name = re.sub(r"(?:_v\d+|_pt[sd][sz])+$", "", function)
    return "allocation" if ALLOCATING.match(name) or name == POOL_RELEASE else "call", name


def _explain_failures(ledger: Ledger, failures: Sequence[Row]) -> None:
    has_pool = any(entry.params.get("pool") for entry in ledger.values())
    for function, number in sorted({tuple(row.name.split()) for row in failures if " " in row.name}):
        entry = ledger[key := _call(function)]
        always = entry.counters[FAILURES].total() == entry.counters[COUNT].total()
        why = f": {POOL_AND_IPC}" * (has_pool and "IpcGetMemHandle" in function)
        entry.warnings.append(f"{key[1]} failed{'' if always else ' at times'} with {_error_name(int(number))}{why}")


def _error_name(number: int) -> str:
    """The runtime's numbers are the driver's, but for a few that only it has."""
    name = ctypes.c_char_p()
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuGetErrorName(number, ctypes.byref(name))
    return name.value.decode() if name.value else f"error {number}"
