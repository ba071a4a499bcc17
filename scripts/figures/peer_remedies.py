"""Our GPU strategies beside CuPy's and PyTorch's ways to sum by index. PyTorch is optional.

Usage: python scripts/figures/peer_remedies.py [SLOTS]...
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from statistics import median
from typing import Any

import cupy
from gpu_job import GpuJob, open_gpu
from side_by_side import DTYPES, adds, row, start_table

from atomics.backends.cuda import CudaBackend
from atomics.families.atomic.scatter import Scatter
from atomics.model import Params

OURS = ("native", "aggregated", "privatized")
SLOTS = (1, 32, 1024, 1 << 14, 1 << 17, 1 << 20, 1 << 23, 1 << 26)
OPERATIONS = 1 << 27
TURNS, CONTENDER_SECONDS = 7, 0.04  # a contender stops when it has had either
WARM_UP_OPERATIONS = 1 << 16
MOST_CONTENDED_SLOTS = 1024
LEAST_SHARE_OF_LIMIT = {"int32": 0.9, "float64": 0.6}
LEAST_CONTENDED_LEAD, MOST_LAG = 4, 1.03


def cupy_add_at(job: GpuJob, count: int) -> float:
    indices, values = job.indices[:count], job.values[:count]
    return job.device.time(lambda: cupy.add.at(job.slots, indices, values))


def cupy_bincount(job: GpuJob, count: int) -> float:
    return time_bincount(job, partial(cupy.bincount, job.indices[:count], job.values[:count], job.slots.size))


def torch_index_add(job: GpuJob, count: int) -> float:
    _, slots, indices, values = as_tensors(job, count)
    return job.device.time(lambda: slots.index_add_(0, indices, values))


def torch_bincount(job: GpuJob, count: int) -> float:
    torch, _, indices, values = as_tensors(job, count)
    return time_bincount(job, partial(torch.bincount, indices, weights=values, minlength=job.slots.size))


PEERS = {
    "cupy.add.at": cupy_add_at,
    "cupy.bincount": cupy_bincount,
    "torch.index_add_": torch_index_add,
    "torch.bincount": torch_bincount,
}


def as_tensors(job: GpuJob, count: int) -> tuple[Any, ...]:
    """PyTorch, set to our stream, and the job's own arrays as its tensors."""
    import torch

    torch.cuda.set_stream(torch.cuda.ExternalStream(job.device.stream.ptr))
    arrays = job.slots, job.indices[:count], job.values[:count]
    return torch, *(torch.as_tensor(array, device="cuda") for array in arrays)


def time_bincount(job: GpuJob, bincount: Callable[[], Any]) -> float:
    """A bincount waits for the GPU halfway, so it cannot be queued behind a blocking kernel."""
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    start.record(job.device.stream)
    sums = bincount()
    end.record(job.device.stream)
    end.synchronize()
    cupy.copyto(job.slots, cupy.asarray(sums), casting="unsafe")
    return float(cupy.cuda.get_elapsed_time(start, end)) * 1e-3


def race(backend: CudaBackend, params: Params, work: int) -> tuple[dict[str, float], dict[str, str], float]:
    """The contenders' seconds, why any peer has none, and the limit in seconds."""
    jobs = {strategy: GpuJob(backend, {**params, "strategy": strategy}) for strategy in OURS}
    job = jobs["native"]
    operations = work * job.threads
    runs = {name: partial(each.run, work) for name, each in jobs.items()}
    runs |= {name: partial(peer, job, operations) for name, peer in PEERS.items()}
    # A short call compiles and loads, since a contended one at full size is too slow to repeat.
    warm_ups: dict[str, Callable[[], object]] = {name: partial(each.launch, 1) for name, each in jobs.items()}
    warm_ups |= {name: partial(peer, job, WARM_UP_OPERATIONS) for name, peer in PEERS.items()}
    timings: dict[str, list[float]] = {name: [] for name in runs}
    failures: dict[str, str] = {}
    for turn in range(TURNS):
        job.reset(work)
        for each in jobs.values():
            each.borrow_arrays(job)
        for name, run in runs.items():
            if name in failures or sum(timings[name][1:] or timings[name]) > CONTENDER_SECONDS:
                continue
            try:
                if turn == 0:
                    warm_ups[name]()
                timings[name].append(job.verified(work, run))
            except Exception as error:
                if name in OURS:
                    raise
                failures[name] = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    # A first call at full size may allocate, so it counts only if it is the only one.
    seconds = {name: median(each[1:] or each) for name, each in timings.items() if name not in failures}
    return seconds, failures, job.counters(work)["limit_seconds"] * operations


def verdict(scatter: Scatter, share: float, lead: float | None) -> str:
    targets = {}
    if scatter.slots <= MOST_CONTENDED_SLOTS:
        least = LEAST_SHARE_OF_LIMIT[scatter.dtype]
        targets[f"{least:.0%} of the limit"] = share >= least
        if lead:
            targets[f"{LEAST_CONTENDED_LEAD}× the peers"] = lead >= LEAST_CONTENDED_LEAD
    elif lead:
        targets[f"at most {MOST_LAG - 1:.0%} behind"] = lead * MOST_LAG >= 1
    return "; ".join(f"{target}: {'yes' if met else 'no'}" for target, met in targets.items()) or "no peer ran"


def main() -> None:
    backend, hardware = open_gpu()
    threads = backend.device.resident_threads
    work = round(OPERATIONS / threads)
    operations = work * threads
    method = (
        f"Billions of adds a second, for {operations:,} adds of values from 1 to 3, on the same arrays, timed on the"
        " device and verified. A bincount takes the values as weights, and allocates its float64 result inside the"
        " timing. The limit is the time to read the indices and values at this run's copy bandwidth,"
        f" {backend.device.copy_bandwidth / 1e9:,.0f} GB/s."
    )
    columns = "slots", "indices", "type", *OURS, *PEERS, "our best / limit", "our best / best peer", "targets met"
    start_table("Ways out of contention", hardware, method, *columns)
    reported: set[tuple[str, str]] = set()
    for slots in map(int, sys.argv[1:] or SLOTS):
        spreads = ("uniform", "skewed") if slots > 1 else ("uniform",)
        cases = [adds("native", dtype, threads, slots, indices) for indices, dtype in product(spreads, DTYPES)]
        with ThreadPoolExecutor() as pool:  # the host's sums take seconds, and are cached
            list(pool.map(lambda params: Scatter.of(params).expected(operations), cases))
        for params in cases:
            scatter = Scatter.of(params)
            seconds, failures, limit = race(backend, params, work)
            best = min(seconds[name] for name in OURS)
            lead = min((seconds[name] / best for name in PEERS if name in seconds), default=None)
            rates = (operations / seconds[name] / 1e9 if name in seconds else "failed" for name in (*OURS, *PEERS))
            standing = f"{limit / best:.1%}", f"{lead:.2f}" if lead else "", verdict(scatter, limit / best, lead)
            row(slots, scatter.indices, scatter.dtype, *rates, *standing)
            for name, cause in failures.items() - reported:
                print(f"{name} failed: {cause}", file=sys.stderr, flush=True)
            reported |= failures.items()


if __name__ == "__main__":
    main()
