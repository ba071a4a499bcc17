"""How `atomics nodes` does on a generated cluster with one slow node, and how often healthy clusters raise an alarm."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from atomics.analysis.nodes import survey
from atomics.machine.launcher import Rank
from atomics.model import Case, Measurement, Run, Sample
from atomics.store.saving import Destination

NODE_NOISE, PROCESS_NOISE, ROUND_NOISE = 0.015, 0.02, 0.01
HICCUPS = 0.02  # the share of processes that take up to twice as long


def generated(nodes: int, cases: int, seed: int, slow: int | None = None, factor: float = 1.3) -> list[Run]:
    """The slow node is slow in its first case only."""
    draw = random.Random(seed)

    def sample(process: int, level: float) -> Sample:
        level *= draw.lognormvariate(0, PROCESS_NOISE) * (draw.uniform(1, 2) if draw.random() < HICCUPS else 1)
        return Sample(process, [level * draw.lognormvariate(0, ROUND_NOISE) for _ in range(5)])

    def measurement(node: int, case: int) -> Measurement:
        level = 1e-8 * (case + 1) * draw.lognormvariate(0, NODE_NOISE) * (factor if (node, case) == (slow, 0) else 1)
        return Measurement(Case(f"case{case}", "generated"), samples=[sample(process, level) for process in range(5)])

    return [
        Run(
            [measurement(node, case) for case in range(cases)],
            hardware={"cpu": "Generated CPU", "cores": "64"},
            settings=Rank("1.0", node, nodes, f"node{node:04}", 0).as_settings(),
        )
        for node in range(nodes)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--cases", type=int, default=50)
    parser.add_argument("--healthy", type=int, default=0, metavar="N", help="instead, judge N healthy clusters")
    asked = parser.parse_args()
    if asked.healthy:
        alarms = sum(bool(survey(generated(asked.nodes, asked.cases, seed)).oddities) for seed in range(asked.healthy))
        print(f"{alarms} of {asked.healthy} healthy clusters of {asked.nodes} nodes had a node named")
        return 0
    slow = asked.nodes * 2 // 3
    with tempfile.TemporaryDirectory() as folder:
        for number, run in enumerate(generated(asked.nodes, asked.cases, 0, slow)):
            Destination(Path(folder), out=Path(folder, "run.json")).of_rank(number).save(run)
        start = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-m", "atomics", "nodes", folder, "--format", "json"])
        seconds = time.perf_counter() - start
    named = sorted({finding["node"] for finding in json.loads(output)["findings"]})
    print(f"{asked.nodes} nodes, {asked.cases} cases: planted node{slow:04}, named {named}, in {seconds:.1f} s")
    return named != [f"node{slow:04}"]


if __name__ == "__main__":
    sys.exit(main())
