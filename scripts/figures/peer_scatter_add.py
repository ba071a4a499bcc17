"""`atomics.scatter_add`, called from Python with the check waived, beside the libraries' own ways to sum by index.

Usage: python scripts/figures/peer_scatter_add.py (cuda | cpu)
Each cell is the best peer's time over ours, the worse of ours for the two libraries. All results are checked.
"""

import sys
from collections.abc import Callable
from itertools import product
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import torch

from atomics import scatter_add

SLOTS = (1, 32, 1024, 4096, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 23)
COUNTS = {"cuda": (1 << 20, 1 << 23, 1 << 27), "cpu": (1 << 20, 1 << 23)}
TURNS, TURN_SECONDS = 5, 0.002
HOPELESS = 2  # a contender that is so many times slower than the best peer takes no more turns


def contenders(library: Any, out: Any, index: Any, values: Any) -> dict[str, Callable[[], object]]:
    arrays, slots = [library.asarray(each) for each in (out, index, values)], len(out)
    return {
        "ours": lambda: scatter_add(*arrays, check=False),
        "ours on torch": lambda: scatter_add(out, index, values, check=False),
        "add.at": lambda: library.add.at(*arrays),
        "bincount": lambda: library.add(arrays[0], library.bincount(*arrays[1:], slots), arrays[0], casting="unsafe"),
        "index_add_": lambda: out.index_add_(0, index, values),
        "torch.bincount": lambda: out.add_(torch.bincount(index, values, slots).to(out.dtype)),
    }


def race(library: Any, device: str, count: int, slots: int, dtype: str, skewed: bool) -> dict[str, float]:
    def seconds(call: Callable[[], object], times: int) -> float:
        out.zero_()
        wait()
        start = perf_counter()
        for _ in range(times):
            call()
        wait()
        return (perf_counter() - start) / times

    wait = torch.cuda.synchronize if device == "cuda" else int
    torch.manual_seed(0)
    draws = torch.rand(count, device=device, dtype=torch.float64)
    index = (((slots + 1) ** draws - 1).long() * 2654435761 % slots if skewed else draws * slots).int()  # Zipf's law
    values = torch.randint(1, 4, (count,), device=device).to(getattr(torch, dtype))
    out = torch.zeros(slots, dtype=values.dtype, device=device)
    calls, times, sums = contenders(library, out, index, values), dict[str, list[float]](), []
    for name, call in calls.items():
        times[name] = [seconds(call, 1)]
        sums.append(out.clone())
    if not all(each.equal(sums[0]) for each in sums):
        raise SystemExit(f"the sums differ for {count} values of {dtype} in {slots} slots")
    for turn in range(TURNS):
        best = min(min(own) for name, own in times.items() if not name.startswith("ours"))
        for name, call in calls.items():
            if name.startswith("ours") or min(times[name]) < HOPELESS * best or (not turn and times[name][0] < 0.02):
                times[name].append(seconds(call, int(TURN_SECONDS / min(times[name])) + 1))
    return {name: median(own[1:] or own) for name, own in times.items()}


def main(device: str) -> None:
    library = __import__("cupy") if device == "cuda" else np
    kinds = [*product((False, True), ("int32", "float64"))]
    for slots, (_, dtype) in product((1, 1 << 16), kinds[:2]):  # compiles everything
        race(library, device, 1 << 18, slots, dtype, False)
    print("| values | slots | int32 | float64 | int32, skewed | float64, skewed |\n|" + " ---: |" * 6)
    for count, slots in product(COUNTS[device], SLOTS):
        cells = []
        for skewed, dtype in kinds[: 4 if slots > 1 else 2]:
            times = race(library, device, count, slots, dtype, skewed)
            ours = max(times.pop("ours"), times.pop("ours on torch"))
            cells.append(f"{min(times.values()) / ours:.2f} ({count / ours / 1e9:.3g} G/s)")
        print(f"| 2^{count.bit_length() - 1} | {slots:,} | {' | '.join([*cells, '', ''][:4])} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
