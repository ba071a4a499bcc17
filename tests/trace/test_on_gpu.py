"""What a trace records on a GPU."""

import sys
from collections import Counter

import pytest
from binaries import DATA, build, line_of
from gpu_programs import SCENES

from atomics.store.locate import load_run

pytestmark = pytest.mark.gpu
SOURCE = DATA / "cuda_program.cu"


def test_kernels_allocations_fences_and_failures_are_recorded(atomics, tmp_path):
    program = build(tmp_path / "app", "nvcc", "-arch=native", "-lineinfo", "-DCAS", SOURCE)
    cases = atomics("trace", "--format", "json", program, "pool", 7).cases()
    assert [cases[f"kernel {name}"]["count"] for name in ("fill", "scale", "smooth", "count")] == [7] * 4
    assert any(
        s["mechanism"] == "cas" and line_of(SOURCE, "the loop") in s["source"] for s in cases["kernel count"]["sites"]
    )
    assert [cases[f"allocation {name}"]["params"]["pool"] for name in ("cudaMalloc", "cudaMallocAsync")] == [
        False,
        True,
    ]
    assert cases["call cudaDeviceSynchronize"]["count"] == 21
    assert cases["allocation synchronising after a pool's free"]["count"] == 7
    assert cases["call cudaIpcGetMemHandle"]["counters"]["failures"] == 7
    assert not cases["program"]["warnings"]


def test_a_kernel_that_is_compiled_at_run_time_is_read(atomics):
    script = (
        "import cupy; x = cupy.zeros(1, 'i4')\n"
        "cupy.RawKernel('extern \"C\" __global__ void jit(int* x) { atomicAdd(x, *x + 1); }', 'jit')((1,), (1,), (x,))"
    )
    case = atomics("trace", "--format", "json", sys.executable, "-c", script).cases()["kernel jit"]
    assert (case["count"], case["mechanism"]) == (1, "native")


def test_few_kernels_are_delivered_while_the_program_runs(atomics, gpu_programs):
    """A window needs that. This program's end delivers nothing."""
    assert atomics("trace", "--format", "json", gpu_programs.scenes, "slow").cases()["kernel linger"]["count"] > 50


def spans_of(atomics, folder, program, scene):
    """By their kind, with the trace. It is saved where scripts/figures/record_gpu_cases.py finds it."""
    outcome = atomics("trace", "--save", scene, "--format", "json", program, scene)
    assert outcome.status == 0 and not outcome.cases()["program"]["warnings"], outcome
    trace, found = load_run(scene, folder / "results").trace, {}
    for row in (row for row in trace.rows if row.activity == "span"):
        found.setdefault(row.scope.kind, []).append(row)
    return found, trace


def times_by(rows, key):
    times = Counter()
    for row in rows:
        times[key(row)] += row.times
    return times


def kernel_name(row):
    return row.stack[0].function.name.partition("(")[0]


def test_a_program_that_polls_keeps_its_labels(atomics, tmp_path, gpu_programs):
    spans, _ = spans_of(atomics, tmp_path, gpu_programs.scenes, "polling")
    launches = times_by(spans["gpu kernel"], lambda row: (kernel_name(row), row.scope.label))
    assert launches == {("decay", "before"): 1, ("linger", "awaited"): 1, ("deposit", "after"): 1}
    assert times_by(spans["call"], lambda row: row.scope.name)["cudaStreamQuery"] == 200_000


def test_graphs_streams_and_nvtx_ranges_are_counted_and_share_the_clock(atomics, tmp_path, gpu_programs):
    spans, trace = spans_of(atomics, tmp_path, gpu_programs.scenes, "queues")
    assert times_by(spans["gpu kernel"], kernel_name) == {"decay": 7, "count": 7, "linger": 20}
    assert times_by(spans.get("region", []), lambda row: row.scope.name) == {"graphs": 1, "side by side": 5}

    side_by_side = [row for row in spans["gpu kernel"] if kernel_name(row) == "linger"]
    assert list(times_by(side_by_side, lambda row: row.thread).values()) == [5] * 4
    own, on_the_clock = sum(row.seconds for row in side_by_side), sum(row.clock for row in side_by_side)
    assert 2 * on_the_clock < own <= 4.01 * on_the_clock < 4.01 * trace.seconds

    waits = [row for row in spans["call"] if row.scope.name == "cudaDeviceSynchronize"]
    lines = {str(line).rpartition("/")[2] for row in waits for location in row.stack for line in location.lines}
    assert line_of(SCENES, "// the wait") in lines
