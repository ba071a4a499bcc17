"""Runs the tracer's GPU tests, and keeps the traces that they saved, so that they can be replayed without a GPU.

Usage: python scripts/figures/record_gpu_cases.py FILE.json.xz [PYTEST_ARGUMENT...]
`recordings.unpack` reads the file. The two sides of a case are labelled NAME-a and NAME-b. A test that fails leaves its
traces too, and the exit status is pytest's.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from recordings import pack

from atomics.model import Run
from atomics.model.listings import Listings
from atomics.store.locate import read_file

ROOT = Path(__file__).parents[2]


def without_listings(run: Run) -> Run:
    """They are large, and hold the source text of other projects."""
    return replace(run, trace=run.trace and replace(run.trace, listings=Listings()))


def keep(folder: Path, file: Path) -> int:
    """Pack the runs that tests saved below pytest's folder, and give their number."""
    runs = map(read_file, sorted({path.resolve() for path in folder.glob("**/results/*.json")}))
    if named := [without_listings(run) for run in runs if run.label]:
        pack(named, file)
    return len(named)


def main(file: Path, arguments: list[str]) -> int:
    with TemporaryDirectory() as folder:
        tests = [sys.executable, "-m", "pytest", "-m", "gpu", "tests/trace", "-ra", f"--basetemp={folder}", *arguments]
        status = subprocess.run(tests, cwd=ROOT).returncode
        count = keep(Path(folder), file)
    print(f"{count} traces in {file}, {file.stat().st_size:,} bytes" if count else "no test saved a trace")
    return status or int(not count)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
