"""The kernel times of `atomics trace` beside those of torch's profiler, for one small training loop. Needs a GPU."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from atomics.codegen.names import short
from atomics.runner.program import Command
from atomics.trace.tracing import Tracing

PROGRAM = """
import contextlib, json, sys, torch
profiling = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) if sys.argv[1:] else None
with profiling or contextlib.nullcontext():
    torch.manual_seed(0)
    layers = torch.nn.Embedding(4096, 1024), torch.nn.Linear(1024, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 4096)
    model = torch.nn.Sequential(*layers).cuda()
    optimiser, words = torch.optim.Adam(model.parameters()), torch.randint(4096, (8192,), device="cuda")
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(words), words).backward()
        optimiser.step()
    torch.cuda.synchronize()
if profiling:
    print(json.dumps([[e.key, e.count, e.device_time_total / 1e6] for e in profiling.key_averages()]))
"""
LEAST_SHARE = 0.01  # of all kernels' time, for a row


def main() -> None:
    words = [sys.executable, "-c", PROGRAM]
    theirs = json.loads(subprocess.check_output([*words, "profile"]).splitlines()[-1])
    with TemporaryDirectory() as folder:
        tracing = Tracing(Command(words), Path(folder))
        tracing.trouble = tracing.trace(0).trouble
        ours = [each for each in tracing.as_run().measurements if each.case.params.get("device") == "gpu"]
    seconds, counts = Counter[str](), Counter[str]()
    for name, count, total in theirs:
        name = "copy to the GPU" if "HtoD" in name else short(name) if "(" in name else name
        seconds[name] += total
        counts[name] += count if total else 0
    whole = sum(each.seconds or 0 for each in ours)
    print(f"all kernels and copies: {whole:.4f} s against {sum(seconds.values()):.4f} s")
    for each in (each for each in ours if (each.seconds or 0) >= LEAST_SHARE * whole):
        name = str(each.case.params["name"])
        name = name.partition("… ")[0] + "…" * ("… " in name)
        ratio = f"{(each.seconds or 0) / seconds[name] - 1:+.1%}" if seconds[name] else "no match"
        print(f"{ratio:>8}  {each.seconds:.4f} s  {each.counters['count']:.0f} and {counts[name]} launches  {name}")


if __name__ == "__main__":
    main()
