"""How often the gate raises a false alarm, and how often it finds a planted slowdown, on live runs.

Beside each figure is pytest-benchmark's gate (median over 10%) on the first process of the same samples.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from time import monotonic

from atomics.analysis.compare import compare
from atomics.model import Run
from atomics.store.locate import load_run

CASES = Path(__file__).with_name("gate_cases.py")
THEIR_LIMIT = 1.10


def atomics(command: str, backend: str, folder: Path, *arguments: str, slowdown: float = 1) -> None:
    words = [sys.executable, "-m", "atomics", command, str(CASES), f"--axis=backend={backend}", f"--results={folder}"]
    done = subprocess.run(["env", f"GATE_SLOWDOWN={slowdown}", *words, *arguments], capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stdout + done.stderr)


def in_turns(backend: str, folder: Path, runs: int, slowdown: float, budget: float) -> Iterator[tuple[Run, Run]]:
    for _ in range(runs):
        atomics("ab", backend, folder, f"--b-env=GATE_SLOWDOWN={slowdown}", f"--budget={budget}", "--save=ab")
        yield load_run("ab-a", folder), load_run("ab-b", folder)


def saved(backend: str, folder: Path, slowdown: float) -> Run:
    atomics("run", backend, folder, slowdown=slowdown)
    return load_run("latest", folder)


def report(title: str, pairs: Iterable[tuple[Run, Run]], *, planted: bool) -> None:
    ours, theirs, start = [], [], monotonic()
    for base, new in pairs:
        ours.append([finding.verdict == "slower" for finding in compare(base, new).findings])
        sides = zip(base.measurements, new.measurements, strict=True)
        theirs.append([b.samples[0].seconds > THEIR_LIMIT * a.samples[0].seconds for a, b in sides])

    def tally(calls: list[list[bool]]) -> str:
        if planted:
            return f"{sum(map(sum, calls))} of {sum(map(len, calls))} cases"
        return f"{sum(map(any, calls))} of {len(calls)} runs"

    if ours:
        print(f"| {title} | {tally(ours)} | {tally(theirs)} | {(monotonic() - start) / len(ours):.0f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["cpu", "cuda"])
    parser.add_argument("--unchanged", type=int, default=30, help="runs of ab on unchanged code")
    parser.add_argument("--slowed", type=int, default=10, help="runs of ab with the slowdown")
    parser.add_argument("--slowdown", type=float, help="default: 1.25 on the CPU, 1.06 on a GPU")
    parser.add_argument("--budget", type=float, default=30, help="ab's, in seconds")
    parser.add_argument("--baselines", type=int, default=30, help="comparisons of unchanged code with a saved run")
    parser.add_argument("--doubled", type=int, default=10, help="comparisons of twice the work with a saved run")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    options = parser.parse_args()
    backend, slowdown = options.backend, options.slowdown or {"cpu": 1.25, "cuda": 1.06}[options.backend]

    print("| called slower | atomics | pytest-benchmark's gate | a run takes |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        slowed = in_turns(backend, folder, options.slowed, slowdown, options.budget)
        report(f"`ab`, {slowdown - 1:.0%} more work", slowed, planted=True)
        report("`ab`, unchanged", in_turns(backend, folder, options.unchanged, 1, options.budget), planted=False)
        unchanged = (saved(backend, folder, 1) for _ in range(options.baselines + bool(options.baselines)))
        report("`compare`, unchanged", pairwise(unchanged), planted=False)
        doubled = ((saved(backend, folder, 1), saved(backend, folder, 2)) for _ in range(options.doubled))
        report("`compare`, twice the work", doubled, planted=True)


if __name__ == "__main__":
    main()
