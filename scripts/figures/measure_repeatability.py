"""On a GPU: how well ten runs agree on the native cases, and the wall time per case from an empty cache."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import monotonic

from atomics.model import Measurement
from atomics.store.locate import load_run

RUNS = 10
TOLERANCE = 0.01


def timed_cases(folder: str, *arguments: str) -> list[Measurement]:
    command = [sys.executable, "-m", "atomics", "run", "--axis=backend=cuda", f"--results={folder}", *arguments]
    subprocess.run(command, env=os.environ | {"ATOMICS_CACHE": f"{folder}/cache"}, capture_output=True, check=True)
    return [each for each in load_run("latest", Path(folder)).measurements if each.seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=8)
    processes = f"--processes={parser.parse_args().processes}"
    with tempfile.TemporaryDirectory() as folder:
        start = monotonic()
        cases = timed_cases(folder, processes)
        seconds = monotonic() - start
        print(f"{len(cases)} cases in {seconds:.1f} s: {seconds / len(cases):.2f} s a case", flush=True)

        runs = [timed_cases(folder, processes, "--axis=strategy=native") for _ in range(RUNS)]
    furthest = {}
    for repeats in zip(*runs, strict=True):
        times = [each.seconds or 0 for each in repeats]
        furthest[repeats[0].case.id] = max(abs(each / median(times) - 1) for each in times)
    outside = {case: distance for case, distance in furthest.items() if distance > TOLERANCE}
    print(f"{len(furthest) - len(outside)} of {len(furthest)} native cases: all {RUNS} runs within 1% of their median")
    for case, distance in outside.items():
        print(f"  {case}: {distance:.1%}")


if __name__ == "__main__":
    main()
