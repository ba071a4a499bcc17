"""How often `atomics history` finds a step in recorded noise, and which planted steps it finds.

    python scripts/figures/measure_history.py RECORDING.json...

A recording is {"processes": [{"case": [nanoseconds of each round, ...], ...}, ...]} of unchanged code, in time order.
Each process becomes one run.
"""

import json
import sys
from pathlib import Path

from atomics.analysis.history import history
from atomics.analysis.history.series import Step
from atomics.model import Case, Measurement, Run, Sample

Process = dict[str, list[float]]

FACTORS = (1.1, 1.25, 1.5, 2, 3)
SHORT = 6


def steps(processes: list[Process], planted_at: int = 0, factor: float = 1) -> list[list[Step]]:
    """Those of each case."""
    runs = []
    for position, process in enumerate(processes):
        scale = 1e-9 * (factor if position >= planted_at else 1)
        samples = {name: Sample(0, [scale * time for time in rounds]) for name, rounds in process.items()}
        runs.append(Run([Measurement(Case(name, "noise"), samples=[sample]) for name, sample in samples.items()]))
    return [series.steps for series in history(runs).series]


def windows(processes: list[Process], length: int) -> list[list[Process]]:
    return [processes[start : start + length] for start in range(len(processes) - length + 1)]


def share_found(histories: list[list[Process]], factor: float) -> str:
    """Planted halfway, and found within one run of there."""
    middle = len(histories[0]) // 2
    found = [
        any(step.kind == "slower" and abs(step.index - middle) <= 1 for step in case)
        for processes in histories
        for case in steps(processes, middle, factor)
    ]
    return f"{factor}x {sum(found) / len(found):.0%}"


def main() -> None:
    if not sys.argv[1:]:
        sys.exit(__doc__)
    for path in map(Path, sys.argv[1:]):
        processes = json.loads(path.read_bytes())["processes"]
        print(f"{path.name}: {len(processes)} runs of {len(processes[0])} cases")
        print(f"  steps in the whole recording: {sum(map(len, steps(processes)))}")
        alarms = [any(steps(part)) for length in range(3, len(processes) + 1) for part in windows(processes, length)]
        print(f"  stretches of 3 or more runs with any step: {sum(alarms)} of {len(alarms)}")
        for title, histories in (("the whole", [processes]), (f"{SHORT} runs", windows(processes, SHORT))):
            print(f"  planted steps found in {title}:", ", ".join(share_found(histories, each) for each in FACTORS))


if __name__ == "__main__":
    main()
