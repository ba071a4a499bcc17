"""CUDA native, cas and lock, beside the same algorithms in plain C++ built by nvcc."""

from collections.abc import Callable
from ctypes import c_double, c_int, c_uint, c_void_p
from functools import partial
from itertools import product
from statistics import median

from gpu_job import GpuJob, open_gpu
from side_by_side import DTYPES, STRATEGIES, adds, build_peer, in_turns, paired_ratio, row, start_table, within

from atomics.harness.sampling import calibrate

SLOTS = (1, 32, 1024, 1 << 20)
MOST_CONTENDED_SLOTS, CONTENDED_THREADS = 1024, 4096
TURNS, CASE_SECONDS = 41, 0.4


def load_peer(architecture: int) -> Callable[..., float]:
    flags = "-O3", "-std=c++17", f"-arch=sm_{architecture}", "-Xcompiler=-fPIC"
    peer = build_peer("scatter.cu", "nvcc", *flags).scatter_seconds
    peer.restype, peer.argtypes = c_double, [c_int, c_int, *[c_void_p] * 5, c_uint, c_uint]
    return peer


def compare(job: GpuJob, peer: Callable[..., float], tolerance: float) -> None:
    scatter, work = job.scatter, calibrate(job)
    operations = work * job.threads

    def run_peer() -> float:
        kind = STRATEGIES.index(scatter.strategy), DTYPES.index(scatter.dtype)
        arrays = (array.data.ptr for array in (job.slots, job.indices, job.values))
        return peer(*kind, *arrays, job.locks_address, job.device.stream.ptr, job.threads, operations)

    contenders = [partial(job.verified, work, run) for run in (partial(job.run, work), run_peer)]
    ours, theirs = in_turns(contenders, TURNS, CASE_SECONDS, before=partial(job.reset, work))
    ratio = paired_ratio(ours, theirs)
    rates = (operations / median(seconds) / 1e9 for seconds in (ours, theirs))
    case = scatter.strategy, scatter.dtype, scatter.slots, job.threads
    row(*case, *rates, f"{ratio:.3f}", f"{tolerance:.0%}", within(ratio, tolerance))


def main() -> None:
    backend, hardware = open_gpu()
    peer = load_peer(backend.device.architecture)
    method = (
        "Billions of adds a second. In each turn both run on the same addresses from an emptied L2, each under its own"
        " timer, and both results are verified. The ratio is the median of the turns' ratios."
    )
    columns = "strategy", "type", "slots", "threads", "ours", "C++", "time, ours / C++", "target", "met"
    start_table("CUDA kernels beside C++", hardware, method, *columns)
    for strategy, dtype, slots in product(STRATEGIES, DTYPES, SLOTS):
        contended = strategy != "native" and slots <= MOST_CONTENDED_SLOTS
        threads = CONTENDED_THREADS if contended else backend.device.resident_threads
        compare(GpuJob(backend, adds(strategy, dtype, threads, slots)), peer, 0.10 if contended else 0.03)


if __name__ == "__main__":
    main()
