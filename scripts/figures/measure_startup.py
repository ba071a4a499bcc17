"""A warm worker's start, beside `python -c "import numba, pytest"`."""

import subprocess
import sys
import time
from functools import partial
from statistics import median

from side_by_side import LEAST_TURNS, in_turns, processor, row, start_table

from atomics.model.protocol import Request, Selection
from atomics.runner.process import Setup, Worker

IMPORTS = "import numba, pytest"
CASE = "atomic[cpu-native-add-int32-threads1-slots1]"
MOST_RATIO = 2


def time_imports() -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", IMPORTS], check=True)
    return time.perf_counter() - start


def time_worker(measures: bool) -> float:
    start = time.perf_counter()
    worker = Worker(Setup(Selection(axes=["backend=cpu"], profile="quick")))
    try:
        worker.wait_until_idle()
        worker.plan()
        if measures and not worker.measure(Request(CASE, process=0)).measurement.verified:
            raise SystemExit(f"{CASE} gave no verified result")
        return time.perf_counter() - start
    finally:
        worker.close()


def main() -> None:
    contenders = time_imports, partial(time_worker, measures=False), partial(time_worker, measures=True)
    imports, planned, measured = map(median, in_turns(contenders, LEAST_TURNS, seconds=0))
    method = f"Median of {LEAST_TURNS} turns, for the quick profile's CPU cases, with the kernels in the cache."
    start_table("A warm worker's start", processor(), method, "until", "seconds", "ratio", f"at most {MOST_RATIO}×")
    row(f'`python -c "{IMPORTS}"` has ended', f"{imports:.2f}", "1", "")
    for moment, seconds in (("a worker has planned its cases", planned), ("it has measured the first", measured)):
        row(moment, f"{seconds:.2f}", f"{seconds / imports:.2f}", "yes" if seconds <= MOST_RATIO * imports else "no")


if __name__ == "__main__":
    main()
