"""The time and memory that `atomics compare` takes on 1,000 and on 10,000 cases."""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from atomics.model import Case, Code, Measurement, Run, Sample
from atomics.store.saving import Destination


def generated(cases: int, seed: int) -> Run:
    generator, code = random.Random(seed), Code("x86_64", "native", "lock addl %eax, (%rdi)")

    def samples() -> list[Sample]:
        return [Sample(process, [generator.lognormvariate(-18, 0.1) for _ in range(5)]) for process in range(8)]

    return Run([Measurement(Case(f"case[{n}]", "case", {"n": n}), samples=samples(), code=code) for n in range(cases)])


def main() -> None:
    if sys.argv[1:]:  # in a process of its own, because a child's peak memory starts from its parent's
        for seed in (1, 2):
            Destination(Path(sys.argv[1])).save(generated(int(sys.argv[2]), seed))
        return
    for cases in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, __file__, folder, str(cases)], check=True)
            command = [sys.executable, "-m", "atomics", "compare", "1", "2", "--all", "--results", folder]
            _, _, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        print(f"{cases:,} cases: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
