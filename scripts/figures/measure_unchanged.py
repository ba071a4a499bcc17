"""How often unchanged code fails against a saved baseline, on a quiet machine and beside busy processes.

Usage: python scripts/figures/measure_unchanged.py FOLDER [RUNS]
Each quick run is judged against the one before it. Every other run has a spinning process on each core beside it, so
every comparison has one busy side; they are also judged against the first run. Runs that FOLDER holds are kept.
"""

import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

from atomics.analysis.compare import compare
from atomics.machine.cpu import allowed_cores
from atomics.store.locate import read_file


def measure(path: Path, busy: bool) -> None:
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in allowed_cores()] if busy else []
    try:
        command = [sys.executable, "-m", "atomics", "run", "--profile=quick", f"--out={path}"]
        subprocess.run(command, check=True, capture_output=True)
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def main(folder: Path, count: int) -> None:
    paths = [folder / f"{number:02}.json" for number in range(count + 1)]
    for number, path in enumerate(paths):
        if not path.exists():
            measure(path, busy=number % 2 == 1)
    runs = [read_file(path) for path in paths]
    for name, pairs in (("the run before", list(pairwise(runs))), ("the first run", [(runs[0], r) for r in runs[1:]])):
        codes = Counter(compare(*pair).exit_code for pair in pairs)
        print(
            f"against {name}:", ", ".join(f"exit {code} in {times} of {count}" for code, times in sorted(codes.items()))
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 30)
