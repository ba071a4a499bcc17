"""How small a slowdown a default run finds against a saved one, and how often unchanged runs fail.

Usage: python scripts/figures/measure_sensitivity.py FOLDER [UNCHANGED [PLANTED [IN_HALF_THE_ROUNDS]]]
It adds so many runs of each kind to the folder, and then judges all that the folder holds.
"""

import os
import subprocess
import sys
from collections import Counter
from itertools import permutations, product
from pathlib import Path
from statistics import median
from time import monotonic

from planted_cases import PLANTED, group_of

from atomics.analysis.compare import compare
from atomics.analysis.margins import Margins
from atomics.model import Run
from atomics.store.locate import read_file

GPU_MARGIN = Margins(None, {"atomic[cuda-native-*": 0.01})


def measure(folder: Path, kind: str) -> None:
    planting = [] if kind == "unchanged" else [str(Path(__file__).with_name("planted_cases.py"))]
    command = [sys.executable, "-m", "atomics", "run", *planting, f"--results={folder}", f"--save={kind}"]
    start = monotonic()
    done = subprocess.run(command, env=os.environ | {"PLANT": kind}, capture_output=True, text=True, check=False)
    print(f"{kind}: exit {done.returncode} after {monotonic() - start:.1f} s", flush=True)


def found(baselines: list[Run], planted: list[Run], title: str) -> None:
    verdicts: dict[str, list[tuple[bool, float]]] = {group: [] for group in PLANTED}
    for base, new in product(baselines, planted):
        comparison = compare(base, new, GPU_MARGIN)
        for finding in comparison.findings:
            if finding.ratio and (side := comparison.sides[finding.id][1]) and (group := group_of(side.case)):
                verdicts[group].append((finding.verdict == "slower", finding.ratio))
    for group, own in verdicts.items():
        if own:
            hits, ratio = sum(hit for hit, _ in own), median(ratio for _, ratio in own)
            print(f"{title}, {group}: found in {hits} of {len(own)}, {hits / len(own):.0%}; median ratio {ratio:.3f}")


def main() -> None:
    folder, kinds = Path(sys.argv[1]), ("unchanged", "work", "rounds")
    wanted = Counter(dict(zip(kinds, map(int, sys.argv[2:]), strict=False)))
    for turn in range(max(wanted.values(), default=0)):
        for kind in (kind for kind in kinds if wanted[kind] > turn):
            measure(folder, kind)
    unchanged, work, rounds = ([*map(read_file, sorted(folder.glob(f"*_{kind}.json")))] for kind in kinds)
    found(unchanged, work, "more work")
    found(unchanged, rounds, "half the rounds")
    for title, margins in (("default margins", Margins()), ("1% for native GPU cases", GPU_MARGIN)):
        comparisons = [compare(base, new, margins) for base, new in permutations(unchanged, 2)]
        verdicts = Counter(each.verdict for comparison in comparisons for each in comparison.findings if each.ratio)
        failed = sum(each.exit_code != 0 for each in comparisons)
        print(f"unchanged, {title}: {failed} of {len(comparisons)} ordered pairs fail; cases: {dict(verdicts)}")


if __name__ == "__main__":
    main()
