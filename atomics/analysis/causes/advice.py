"""What to do about a cause, from the tested table of remedies, and the bench that shows its cost."""

import re
from functools import singledispatch
from typing import NamedTuple

from atomics.analysis.causes.counts import is_more
from atomics.analysis.site_changes import operation_of
from atomics.codegen.remedies import OR, cuda_programs, data
from atomics.codegen.remedies.rows import ADDITIONS
from atomics.model.causes import (
    Allocation,
    Cause,
    Contention,
    FalseSharing,
    HotSite,
    LockWait,
    MoreFences,
    NewCall,
    PageFaults,
    Scheduling,
    Use,
    Waiting,
)
from atomics.model.gpu_causes import (
    Copying,
    GpuContention,
    LostOverlap,
    LowerOccupancy,
    Migration,
    PageableCopy,
    Spill,
)
from atomics.model.sites import Site
from atomics.profile.spans import SYNCHRONISING

TIMED_OPS = ("sub", "min", "max", "exchange", "increment")
FEW_CALLS = 10  # so few allocations or synchronises belong to a program's start and end, and not to a loop
IN_C_OR_CPP = re.compile(r"\.(?:[ch](?:c|h|pp|xx|\+\+)?|cuh?):\d+$", re.IGNORECASE)
OPENMP = ("libgomp", "libomp", "libiomp5", "libnvomp")


class Advice(NamedTuple):
    remedy: str | None = None
    bench: str | None = None

    @classmethod
    def of(cls, row: data.DataRemedy) -> "Advice":
        return cls(row.advice, row.bench)

    @property
    def lines(self) -> list[str]:
        return [*filter(None, [self.remedy]), *([f"to measure it: {self.bench}"] if self.bench else [])]


@singledispatch
def advice_for(cause: Cause) -> Advice:
    return Advice()


@advice_for.register
def _for_site(cause: HotSite) -> Advice:
    site = cause.sites[0]
    if cause.counts_references:
        return Advice.of(data.BY_REFERENCE)
    if cause.change == "global":
        return Advice.of(cuda_programs.BACK_TO_SHARED)
    if cause.contended and not site.remedy and site.op in ADDITIONS:
        return Advice.of(data.OWN_COUNTER)
    return Advice(site.remedy, None if site.mechanism == "native" else bench_of(site, cause.on_gpu))


@advice_for.register
def _for_call(cause: NewCall) -> Advice:
    return Advice.of(data.INLINE_AGAIN) if cause.was_inlined and not cause.is_indirect else Advice()


@advice_for.register
def _for_lock(cause: LockWait) -> Advice:
    if cause.in_allocator:
        return Advice.of(data.REUSE_BLOCK)
    if cause.entry in ("rand", "random"):
        return Advice.of(data.OWN_GENERATOR)
    return Advice.of(data.SHORTER_HOLD) if not cause.is_inside and cause.is_contended else Advice()


@advice_for.register
def _for_false_sharing(cause: FalseSharing) -> Advice:
    row = _way_apart(cause.uses)
    return Advice(row.advice.replace("64", str(cause.line_bytes)), row.bench)


def _way_apart(uses: tuple[Use, ...]) -> data.DataRemedy:
    if any(use.is_of_neighbours for use in uses):
        return data.BLOCKS_APART
    if any(use.is_spread or len(use.offsets) > 1 for use in uses if use.writes):
        return data.SLOTS_APART
    if len({use.whole for use in uses if use.kind == "heap"}) > 1:
        return data.BLOCKS_APART
    # malloc ignores alignas, while the compiler relies on it. Other languages do not have it.
    takes_alignas = all(use.kind in ("global", "stack") and IN_C_OR_CPP.search(use.source or "") for use in uses)
    return data.FIELDS_APART if takes_alignas else data.FIELDS_PADDED


@advice_for.register
def _for_contention(cause: Contention) -> Advice:
    if cause.counts_references:
        return Advice.of(data.BY_REFERENCE)
    return Advice.of(data.OWN_COUNTER) if all(use.writes for use in cause.uses) else Advice()


@advice_for.register
def _for_scheduling(cause: Scheduling) -> Advice:
    return Advice.of(data.LARGER_CHUNKS)


@advice_for.register
def _for_allocation(cause: Allocation) -> Advice:
    if not cause.call:
        return Advice.of(data.REUSE_BLOCK)
    is_frequent = cause.counts is not None and cause.counts.after > max(cause.counts.before, FEW_CALLS)
    row = cuda_programs.REUSE_GPU_MEMORY
    return Advice.of(row) if is_frequent else Advice(bench=row.bench)


@advice_for.register
def _for_faults(cause: PageFaults) -> Advice:
    return Advice() if cause.may_be_managed else Advice.of(data.KEEP_PAGES)


@advice_for.register
def _for_fences(cause: MoreFences) -> Advice:
    """A fence of Kokkos' may be the doing of a tool, or of a View's allocation, and then no line of the user's asks."""
    is_own = SYNCHRONISING.search(cause.counts.name) and not cause.kokkos
    return Advice.of(cuda_programs.WAIT_ONCE) if is_own and cause.counts.after > FEW_CALLS else Advice()


@advice_for.register
def _for_waiting(cause: Waiting) -> Advice:
    is_policy = any(each.name in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME") for each in cause.settings)
    return Advice.of(data.KEEP_SPINNING) if cause.runtime in OPENMP and is_policy else Advice()


@advice_for.register
def _for_gpu_contention(cause: GpuContention) -> Advice:
    copies, scatter = cuda_programs.PRIVATE_COPIES, cuda_programs.SCATTER_ADD
    if cause.sites and all(operation_of(site)[0] == "add" for site in cause.sites):
        return Advice(f"{scatter.advice}{OR}{copies.advice}", copies.bench)
    return Advice.of(copies)


@advice_for.register
def _for_spill(cause: Spill) -> Advice:
    return Advice.of(cuda_programs.KEEP_IN_REGISTERS)


@advice_for.register
def _for_occupancy(cause: LowerOccupancy) -> Advice:
    if is_more(cause.shared_bytes):
        return Advice.of(cuda_programs.LESS_SHARED_MEMORY)
    return Advice.of(cuda_programs.FEWER_REGISTERS) if is_more(cause.registers) else Advice()


@advice_for.register
def _for_migration(cause: Migration) -> Advice:
    return Advice.of(cuda_programs.KEEP_ON_THE_GPU) if is_more(cause.from_gpu) else Advice()


@advice_for.register
def _for_pageable(cause: PageableCopy) -> Advice:
    return Advice.of(cuda_programs.PIN_MEMORY)


@advice_for.register
def _for_copying(cause: Copying) -> Advice:
    is_between_gpus = cause.direction == "copy between GPUs"
    return Advice.of(cuda_programs.COPY_ONCE) if is_between_gpus and is_more(cause.copies) else Advice()


@advice_for.register
def _for_overlap(cause: LostOverlap) -> Advice:
    return Advice.of(cuda_programs.OWN_STREAMS)


def bench_of(site: Site, on_gpu: bool) -> str:
    """The nearest that the benches have: they know no type narrower than 32 bits."""
    if site.mechanism == "fence":
        if on_gpu:
            return "atomics run --profile quick --axis backend=cuda --axis strategy=native --axis order=relaxed,seq_cst"
        return "atomics run -k test_fences --axis order=relaxed,seq_cst"
    bits = min(max(site.bits or 32, 32), 64)
    axes = {
        "backend": "cuda" if on_gpu else "cpu",
        "strategy": f"native,{'cas' if site.mechanism == 'cas' else 'lock'}",
        "op": site.op if site.op in TIMED_OPS else "add",
        "dtype": "complex128" if site.bits == 128 else f"{'float' if site.real else 'int'}{bits}",
    }
    if site.real and site.mechanism == "cas" and not site.missed and not on_gpu and site.bits != 128:
        # The processor has no instruction for reals, so "native" is a loop too. An integer shows what the loop costs.
        axes |= {"strategy": "native", "dtype": f"int{bits},float{bits}"}
    axes |= {"memory": "shared"} if site.memory == "shared" else {}
    return "atomics run --profile quick " + " ".join(f"--axis {name}={value}" for name, value in axes.items())
