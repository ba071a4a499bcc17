"""Our CUDA timer beside nvbench's (pip install cuda-bench), on the same kernel and addresses."""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import fmean, median
from typing import Any

import cupy
import numpy as np
from gpu_job import GpuJob, open_gpu
from side_by_side import adds, row, start_table, within

from atomics.backends.cuda import CudaBackend
from atomics.errors import WrongResult
from atomics.harness.sampling import calibrate
from atomics.store.locate import load_run

CASES = (("int32", 1), ("float64", 1024), ("int32", 1 << 20), ("float64", 1), ("int32", 1024), ("float64", 1 << 20))
TIMINGS = 15  # before nvbench's turn, and again after it
TOLERANCE = 0.02
LAST_START_SECONDS = 18  # nvbench may give a noisy case 15 s, so no case starts after this


@dataclass
class Timings:
    ours: list[float] = field(default_factory=list)
    flushed_alike: list[float] = field(default_factory=list)
    nvbench_wall: float = 0


def time_ours(job: GpuJob, work: int, timings: Timings) -> None:
    """nvbench empties L2 by writing, which leaves dirty lines and cold slots. The second timing does the same."""
    ballast = cupy.empty(job.device.cache_bytes, np.uint8)

    def after_writing() -> float:
        ballast.data.memset_async(0, ballast.nbytes, job.device.stream)
        return job.run(work)

    for _ in range(TIMINGS):
        timings.ours.append(job.verified(work, partial(job.run, work)))
        timings.flushed_alike.append(job.verified(work, after_writing))


def time_both(backend: CudaBackend, dtype: str, slots: int, state: Any) -> Timings:
    job, timings, launches = (
        GpuJob(backend, adds("native", dtype, backend.device.resident_threads, slots)),
        Timings(),
        0,
    )
    work = calibrate(job)
    job.reset(work)

    def launch(_: object) -> None:
        nonlocal launches
        launches += 1
        job.launch(work)

    time_ours(job, work, timings)
    job.rewind()
    state.set_stream(job.device.stream)
    start = time.monotonic()
    state.exec(launch)
    timings.nvbench_wall = time.monotonic() - start
    if not np.array_equal(job.slots.get(), job.scatter.expected(work * job.threads) * np.array(launches, dtype)):
        raise WrongResult(f"the slots do not hold the sums of nvbench's {launches} launches")
    time_ours(job, work, timings)
    return timings


def wall_seconds_a_case() -> tuple[float, int]:
    """Of a whole default run of the CUDA cases, start-up included, and how many it timed."""
    with tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder) / "run.json", time.monotonic()
        command = [sys.executable, "-m", "atomics", "run", "--axis=backend=cuda", f"--out={out}"]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds = time.monotonic() - start
        cases = sum(each.status == "ok" for each in load_run(str(out), Path(folder)).measurements)
    return seconds / cases, cases


def main() -> None:
    our_wall, our_cases = wall_seconds_a_case()
    deadline = time.monotonic() + LAST_START_SECONDS
    bench = import_module("cuda.bench")
    measured: dict[int, Timings] = {}

    def scatter(state: Any) -> None:
        case = state.get_int64("case")
        if measured and time.monotonic() > deadline:
            state.skip("out of time")
            return
        measured[case] = timings = time_both(backend, *CASES[case], state)
        print(f"{CASES[case]}: ours {median(timings.ours) * 1e6:.1f} µs", file=sys.stderr, flush=True)

    bench.register(scatter).add_int64_axis("case", list(range(len(CASES))))  # first, so that nvbench sets CUDA up
    backend, hardware = open_gpu()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "nvbench.json"
        bench.run_all_benchmarks([sys.argv[0], "--devices", "0", "--json", str(report), "--markdown", "stderr"])
        states = load_run(str(report), Path(folder)).measurements

    method = (
        "Median µs for one launch of the native kernel, verified. nvbench is at its defaults, and ours runs before and"
        " after it. The ratio in brackets is ours with L2 emptied as nvbench does it, by writing."
    )
    columns = "type", "slots", "ours", "nvbench", "ours / nvbench", f"within {TOLERANCE:.0%}", "nvbench's wall time, s"
    start_table("The CUDA timer beside nvbench", f"{hardware}, cuda-bench {bench.__version__}", method, *columns)
    for state in states:
        case = int(str(state.case.params["case"]))
        if state.seconds is None:
            row(*CASES[case], "", "", "", f"not measured: {state.reason}", "")
            continue
        timings, theirs = measured[case], state.seconds
        ours, alike = median(timings.ours), median(timings.flushed_alike)
        ratios = f"{ours / theirs:.3f} ({alike / theirs:.3f})"
        met = f"{within(ours / theirs, TOLERANCE)} ({within(alike / theirs, TOLERANCE)})"
        row(*CASES[case], ours * 1e6, theirs * 1e6, ratios, met, f"{timings.nvbench_wall:.2f}")
    if measured:
        their_wall = fmean(timings.nvbench_wall for timings in measured.values())
        print(f"\nnvbench took {their_wall:.2f} s a case. Our {our_cases} CUDA cases took {our_wall:.3f} s each.")


if __name__ == "__main__":
    main()
