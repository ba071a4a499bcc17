"""CPU native, cas and lock beside the same loops built by g++ -O3, and privatized beside NumPy."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from ctypes import c_int, c_int64, c_void_p
from functools import partial
from itertools import product
from statistics import median

import numpy as np
from side_by_side import DTYPES, STRATEGIES, adds, build_peer, in_turns, processor, row, start_table, within

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.clocks import elapsed_and_overlap
from atomics.backends.limits import MOST_HOST_OPERATIONS
from atomics.families.atomic.cpu import CpuAtomic
from atomics.families.atomic.scatter import Array, Scatter
from atomics.harness.sampling import LEAST_OVERLAP, calibrate
from atomics.machine.cpu import allowed_cores

SLOTS, PRIVATE_SLOTS = (1, 1024), (1, 1024, 1 << 20)
TURNS, CASE_SECONDS = 21, 0.1
TOLERANCE = 0.10
APART = float("inf")  # stands for a timing in which the threads did not run together


def thread_counts() -> list[int]:
    cores = len(allowed_cores())
    return sorted({cores, *(1 << power for power in range(cores.bit_length()))})


def compare_loops(job: CpuAtomic, peer: Callable[..., None]) -> None:
    scatter, work = job.scatter, calibrate(job)
    cores, readings = np.array(allowed_cores(), np.int32), np.zeros((job.threads, 4), np.int64)

    def run_ours() -> tuple[float, float]:
        return job.run(work), job.overlap or 0

    def run_peer() -> tuple[float, float]:
        kind = STRATEGIES.index(scatter.strategy), DTYPES.index(scatter.dtype)
        peer(*kind, job.threads, work, job.job.ctypes.data, cores.ctypes.data, readings.ctypes.data)
        return elapsed_and_overlap(readings)

    def verified(run: Callable[[], tuple[float, float]]) -> float:
        job.slots[:] = 0
        seconds, overlap = run()
        job.verify(work)
        return seconds if overlap >= LEAST_OVERLAP else APART

    contenders = [partial(verified, run) for run in (run_ours, run_peer)]
    timings = in_turns(contenders, TURNS, CASE_SECONDS, before=partial(job.reset, work))
    together = [[seconds for seconds in each if seconds != APART] for each in timings]
    case = scatter.strategy, scatter.dtype, scatter.slots, job.threads
    if not all(together):
        row(*case, "", "", "", "not measured: the threads never ran together")
        return
    ours, theirs = (median(each) / (work * job.threads) * 1e9 for each in together)
    row(*case, ours, theirs, f"{ours / theirs:.3f}", within(ours / theirs, TOLERANCE))


def by_add_at(sums: Array, indices: Array, values: Array) -> None:
    np.add.at(sums, indices, values)


def by_bincount(sums: Array, indices: Array, values: Array) -> None:
    np.add(sums, np.bincount(indices, values, sums.size), out=sums, casting="unsafe")


def time_numpy(scatter: Scatter, add: Callable[[Array, Array, Array], None]) -> float:
    """Seconds an add. It laps the same streams as our kernel, so that they are as warm."""
    sums, indices, values = np.full(scatter.slots, 0, scatter.dtype), scatter.index_stream(), scatter.value_stream()
    start = time.perf_counter()
    for _ in range(MOST_HOST_OPERATIONS // scatter.period):
        add(sums, indices, values)
    seconds = time.perf_counter() - start
    scatter.check(sums, MOST_HOST_OPERATIONS)
    return seconds / MOST_HOST_OPERATIONS


def time_privatized(job: CpuAtomic) -> float:
    work = job.most_work
    job.reset(work)
    seconds = job.run(work)
    job.verify(work)
    return seconds / (work * job.threads)


def compare_privatized(dtype: str, slots: int) -> None:
    with ExitStack() as stack:
        cases = [adds("privatized", dtype, threads, slots) for threads in thread_counts()]
        jobs = [stack.enter_context(closing(CpuAtomic(CpuBackend(), params))) for params in cases]
        contenders = [partial(time_numpy, jobs[0].scatter, add) for add in (by_add_at, by_bincount)]
        timings = in_turns([*contenders, *(partial(time_privatized, job) for job in jobs)], TURNS, CASE_SECONDS)
    add_at, bincount, *ours = (1e-6 / median(each) for each in timings)
    leads = (f"{rate / max(add_at, bincount):.2f}" for rate in (ours[0], ours[-1]))
    row(dtype, slots, add_at, bincount, *ours, f"{ours[-1] / ours[0]:.2f}", *leads)


def main() -> None:
    peer = build_peer("scatter.cpp", "g++", "-O3", "-std=c++20", "-fPIC", "-pthread").run_scatter
    peer.restype, peer.argtypes = None, [c_int, c_int, c_int, c_int64, c_void_p, c_void_p, c_void_p]
    method = "Median ns an add, in turns on the same addresses and cores, verified, while all threads ran together."
    columns = ["strategy", "type", "slots", "threads", "ours", "C++", "ours / C++", f"within {TOLERANCE:.0%}"]
    start_table("CPU loops beside C++", processor(), method, *columns)
    for strategy, dtype, slots, threads in product(STRATEGIES, DTYPES, SLOTS, thread_counts()):
        with closing(CpuAtomic(CpuBackend(), adds(strategy, dtype, threads, slots))) as job:
            compare_loops(job, peer)

    method = f"Millions of adds a second, for {MOST_HOST_OPERATIONS:,} adds with the merge, in turns, verified."
    columns = ["type", "slots", "numpy.add.at", "numpy.bincount", *(f"ours on {count}" for count in thread_counts())]
    columns += ["all threads / 1", "1 thread / best NumPy", "all threads / best NumPy"]
    start_table("Privatized beside NumPy", f"{processor()}, NumPy {np.__version__}", method, *columns)
    for dtype, slots in product(DTYPES, PRIVATE_SLOTS):
        compare_privatized(dtype, slots)


if __name__ == "__main__":
    main()
