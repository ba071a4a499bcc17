"""How often one trace names the right sharing first, and none where there is none. It needs quiet cores.

python scripts/figures/measure_sharing.py [--times 10] [--threads 2] [KIND...]
"""

import argparse
import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

SOURCE = Path(__file__).parents[2] / "tests" / "data" / "sharing_program.cpp"
ROUNDS = 100
# The kind of cause, and what its data must hold.
EXPECTED = {
    "fields": ("false-sharing", "worker.handled", "worker.limit"),
    "heap": ("false-sharing", f"{SOURCE.name}:"),
    "stack": ("false-sharing", "the main thread's stack"),
    "counter": ("contention", "total"),
    "bins": ("contention", "bins"),
    "padded": (),
    "table": (),
    "turns": (),
}


def is_right(folder: str, kind: str, threads: int) -> bool:
    rounds = max(1, 2 * ROUNDS // threads) if EXPECTED[kind] else ROUNDS  # threads that fight take turns, and long
    command = ["atomics", "trace", "--format", "json", "./app", kind, str(rounds), str(threads)]
    causes = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)["causes"]
    shared = [each for each in causes if each["kind"] in ("false-sharing", "contention")]
    if not (shared and EXPECTED[kind]):
        return not shared and not EXPECTED[kind]
    cause, *names = EXPECTED[kind]
    return shared[0]["kind"] == cause and all(name in " ".join(shared[0]["data"]) for name in names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("kinds", nargs="*", default=list(EXPECTED), help=", ".join(EXPECTED))
    asked = parser.parse_args()
    with TemporaryDirectory() as folder:
        subprocess.run(["g++", "-O2", "-g", "-pthread", SOURCE, "-o", f"{folder}/app"], check=True)
        for kind in asked.kinds:
            right = sum(is_right(folder, kind, asked.threads) for _ in range(asked.times))
            print(f"{kind:8} right in {right} of {asked.times}")
