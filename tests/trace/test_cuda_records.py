"""What the collector makes of CUDA's calls and records. They are made up, so nothing here says what a GPU gives."""

import random
from collections import Counter

import numpy as np
import pytest
from binaries import DATA, build, line_of
from collected import Collected
from made_up_gpu import DEVICE_MEMORY, FROM_GPU, PAGEABLE_MEMORY, PINNED_MEMORY, TO_GPU, Script

from atomics.machine import gpu
from atomics.model.launches import PAGEABLE
from atomics.model.trace import Scope
from atomics.profile.clock import division
from atomics.profile.stacks import users_frame
from atomics.runner.program import Command
from atomics.store.locate import read_file
from atomics.store.saving import Destination
from atomics.trace import collecting
from atomics.trace.excerpt import spans_between
from atomics.trace.sources.spans import Events, Modules, span_rows
from atomics.trace.tallies import Kind
from atomics.trace.tracing import Tracing

PROGRAM = DATA / "like_cupti" / "program.c"
SYNC, POLL = "cudaDeviceSynchronize", "cudaStreamQuery"
KERNELS = """
extern "C" __global__ void scale(float* x) { x[threadIdx.x] *= 2; }
extern "C" __global__ void indexed(float* x, int* at) {  // the first line
  float own[100];
  for (int k = 0; k < 100; k++) own[k] = x[k];
  own[at[0]] = 1;
  atomicAdd(x, own[at[1]]);
}
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder, cupti = tmp_path_factory.mktemp("like_cupti"), collecting.find_cupti()
    includes = [f"-I{each}" for each in cupti.includes]
    library = build(folder / "libcupti.so", "cc", "-shared", "-fPIC", *includes, PROGRAM.with_name("library.c"), "-ldl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gpu, "driver_version", lambda: "made up")
        patch.setattr(collecting, "find_cupti", lambda: cupti._replace(library=library))
        yield build(folder / "app", "cc", "-g", "-O0", PROGRAM, library)


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def collect(app, script, tmp_path):
    """Performs the script, and returns the execution."""

    def perform(*launcher, **variables):
        (tmp_path / "modules").mkdir(exist_ok=True)
        (tmp_path / "script").write_text("\n".join(script.lines))
        execution = Collected(tmp_path, *launcher, app, "script", ATOMICS_MODULES=tmp_path / "modules", **variables)
        status, output, errors = execution.run()
        assert (status, set(output.split()), errors) == (0, {"done"}, "")
        return execution

    return perform


@pytest.fixture
def spans(collect, tmp_path):
    modules = Modules(tmp_path / "modules")
    return lambda: list(span_rows(0, Events.read(collect().folder), modules))


@pytest.fixture
def traced(app, script, tmp_path):
    def trace():
        (tmp_path / "script").write_text("\n".join(script.lines))
        tracing = Tracing(Command([str(app), str(tmp_path / "script")]), tmp_path)
        assert not tracing.trace(0).trouble
        return tracing.as_run()

    return trace


def microseconds(rows, field, kind="gpu kernel"):
    sums = Counter()
    for row in (each for each in rows if each.scope.kind == kind):
        sums[row.scope.name] += getattr(row, field) * 1e6
    return pytest.approx(dict(sums), rel=1e-4, abs=0.1)


def labels(rows):
    return {row.scope.name: row.scope.label for row in rows if row.scope.kind == "gpu kernel"}


@pytest.mark.parametrize("polls", [2**16 - 1, 2**17 - 1, 200_000])
def test_kernels_keep_their_labels_and_cover_the_polls_between(script, spans, polls):
    first = script.launch("force")
    script.call(SYNC, 1000)
    script.repeat(POLL, polls, every=4, lasts=3)
    middle, second = script.now, script.launch("move")
    script.repeat(POLL, 1000, every=4, lasts=3)
    script.kernel("a", 1, middle, launch=first)
    script.kernel("b", middle, middle + 2000, launch=second)
    rows = spans()
    assert labels(rows) == {"a": "force", "b": "move"}
    calls = {row.scope.name: row for row in rows if row.scope.kind == "call"}
    assert (calls[POLL].times, calls[SYNC].clock) == (polls + 1000, 0)
    assert calls[POLL].clock == pytest.approx(500 * 3e-6, rel=0.01)  # those after the second kernel's end


def test_brief_calls_that_are_no_polls_do_not_displace_a_wait(script, spans):
    script.call(SYNC, 1000)
    script.repeat("cudaEventRecord", 200_000, every=1, lasts=0)
    script.kernel("a", 1, 901)
    assert microseconds(spans(), "covered", "call") == {SYNC: 900, "cudaEventRecord": 0}


def test_a_pause_in_the_polling_is_not_taken_for_polls(script, spans):
    script.repeat(POLL, 1000, every=4, lasts=3)
    script.kernel("a", 1, script.now)
    script.now += 50_000
    script.call(POLL, 3)
    assert microseconds(spans(), "clock", "call") == {POLL: 3}


def test_a_late_kernel_keeps_its_label_behind_many_launches_and_past_the_last_correlation_id(script, spans):
    script.correlation = 2**32 - 5
    slow = script.launch("slow")
    script.repeat("cudaLaunchKernel", 100_000, every=1, lasts=0)
    script.kernel("a", 1, script.now, launch=slow)
    script.kernel("b", 1, 2, launch=script.launch("quick"))
    script.kernel("c", 1, 2, launch=script.correlation + 2**16)
    assert labels(spans()) == {"a": "slow", "b": "quick", "c": ""}


def test_records_that_come_during_a_wait_cover_it_once(script, spans):
    with script.within(SYNC, 1000), script.within("cuCtxSynchronize", 1000):
        script.kernel("a", 101, 401)
        script.kernel("a", 201, 501, stream=8)
        script.deliver(at=600)
        script.kernel("a", 451, 701, stream=9)
    rows = spans()
    assert microseconds(rows, "covered", "call") == {SYNC: 600}
    assert microseconds(rows, "clock", "call") == {SYNC: 400}


def test_a_wait_is_covered_though_the_clocks_have_drifted_apart(script, spans):
    script.call("cudaSetDevice")
    script.write("drift", "-", 5_000_000)
    script.call(SYNC, 1000)
    script.kernel("a", 101, 1001)
    assert microseconds(spans(), "covered", "call") == {"cudaSetDevice": 0, SYNC: 900}


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_work_shares_the_clock_in_whatever_order_it_comes(script, spans, seed):
    generator, whole = random.Random(seed), 20_000
    starts = [generator.randrange(1, whole - 2000) for _ in range(300)]
    pieces = [(f"k{n % 7}", start, start + generator.choice([0, 5, 40, 40, 600])) for n, start in enumerate(starts)]
    script.call(SYNC, whole)
    for name, start, end in pieces:
        script.kernel(name, start, end, gpu=generator.randrange(2), stream=generator.randrange(3))
        if generator.random() < 0.05:
            script.deliver()
    running, shares, durations = np.zeros(whole), Counter(), Counter()
    for _, start, end in pieces:
        running[start:end] += 1
    for name, start, end in pieces:
        shares[name] += (1 / running[start:end]).sum()
        durations[name] += end - start
    rows = spans()
    assert (microseconds(rows, "clock"), microseconds(rows, "seconds")) == (shares, durations)
    assert microseconds(rows, "covered", "call") == {SYNC: np.count_nonzero(running)}
    assert {row.thread for row in rows if row.scope.kind == "gpu kernel"} == set(range(6))


def test_work_that_comes_after_its_neighbours_are_forgotten_gets_only_the_idle_time(script, spans):
    count = 100_000
    script.now = end = 1 + 100 * count
    for start in range(1, end, 100):
        script.kernel("brief", start, start + 60)
    script.deliver()
    script.kernel("between", 71, 91)
    script.deliver()
    script.kernel("long", 1, end, stream=8)
    clocks = {row.scope.name: row.clock for row in spans()}
    assert sum(clocks.values()) == pytest.approx(10, rel=1e-3)
    assert (clocks["between"], 3 < clocks["brief"] < 6) == (20e-6, True)


def test_a_graphs_work_is_counted_for_each_launch_and_not_for_its_capture(script, spans):
    with script.labelled("force"), script.within("cudaLaunchKernel"):
        script.write("node", "-", 11)
    with script.within("cudaGraphInstantiate", 5):
        script.write("node", "-", 2**32 + 11)
        script.write("clone", "-", 2**32 + 11, 11)
    for start in (100, 200, 300):
        launch = script.call("cudaGraphLaunch")
        script.work("memset", start, start + 5, 64, launch=launch)
        script.kernel("a", start + 5, start + 25, launch=launch, node=2**32 + 11)
        script.kernel("b", start + 25, start + 55, launch=launch, node=2**32 + 12)
    script.kernel("unfinished", 400, 0)
    assert {row.scope: (row.times, round(row.clock * 1e6)) for row in spans()} == {
        Scope("gpu kernel", "a", "force"): (3, 60),
        Scope("gpu kernel", "b"): (3, 90),
        Scope("copy", "memset on the GPU"): (3, 15),
        Scope("call", "cudaLaunchKernel"): (1, 0),
        Scope("call", "cudaGraphInstantiate"): (1, 5),
        Scope("call", "cudaGraphLaunch"): (3, 0),
    }


def test_copies_are_told_apart_by_direction_and_pinning(script, spans):
    script.work("copy", 10, 20, 1, TO_GPU, PINNED_MEMORY, DEVICE_MEMORY)
    script.work("copy", 20, 30, 2, TO_GPU, PAGEABLE_MEMORY, DEVICE_MEMORY)
    script.work("copy", 30, 40, 3, FROM_GPU, DEVICE_MEMORY, PAGEABLE_MEMORY)
    script.work("peer", 40, 50, 4)
    assert {row.scope[1:]: row.size for row in spans()} == {
        ("copy to the GPU", ""): 1,
        ("copy to the GPU", PAGEABLE): 2,
        ("copy from the GPU", PAGEABLE): 3,
        ("copy between GPUs", ""): 4,
    }


def test_pages_that_move_belong_to_the_allocation_of_their_time(script, spans):
    script.call("cudaMallocManaged", 10, address=8192, size=40_000)
    script.write("view", "grid", 8192, 40_000 - 128)
    script.now = 100
    script.call("cudaFree", 10, address=8192)
    script.call("cudaMallocManaged", 10, address=8192, size=7, status=2)
    script.call("cudaMallocManaged", 10, address=8192 + 512, size=100)
    script.migration(TO_GPU, 20, 30, 8192, 4096)
    script.migration(TO_GPU, 30, 40, 8192 + 4096, 4096)
    script.migration(FROM_GPU, 200, 210, 8192, 4096)
    script.migration(FROM_GPU, 210, 220, 8192 + 4096, 4096)
    moved = [row for row in spans() if row.scope.kind == "migration"]
    assert {(row.scope, row.access and row.access.data[:3], row.times, row.size) for row in moved} == {
        (Scope("migration", "to the GPU"), ("managed", "grid", 40_000), 2, 8192),
        (Scope("migration", "from the GPU"), ("managed", "", 100), 1, 4096),
        (Scope("migration", "from the GPU"), None, 1, 4096),
    }


@pytest.mark.parametrize("is_managed", [False, True])
def test_what_cupti_refuses_is_named_and_the_rest_recorded(script, collect, is_managed):
    script.call("cudaMallocManaged" if is_managed else "cudaMalloc", address=4096, size=1)
    script.kernel("a", 10, 20)
    execution = collect(ONLY_THE_BASICS=1)
    assert execution.counts(Kind.GPU_KERNEL) == {"a": 1}
    assert [text.split()[0] for text in execution.troubles] == (["copies", "managed"] if is_managed else ["copies"])


def test_past_the_tables_room_only_detail_is_lost(script, collect, tmp_path):
    for number in range(12_000):
        script.kernel(f"k{number % 100}", 10 + number, 11 + number, stream=number // 100, threads=number)
    script.kernel("last", 20_000, 20_005, launch=script.launch("late"))
    execution = collect()
    rows = list(span_rows(0, Events.read(execution.folder), Modules(tmp_path / "modules")))
    assert microseconds(rows, "clock") == {f"k{number}": 120 for number in range(100)} | {"last": 5}
    assert (labels(rows)["last"], ["stream" in text for text in execution.troubles]) == ("late", [True])


def test_a_forked_child_counts_nothing_twice(script, collect):
    script.kernel("a", 10, 20, launch=script.launch("force"))
    script.write("fork")
    script.call("cudaGetDevice")
    execution = collect()
    assert execution.counts(Kind.GPU_KERNEL) == {"a": 1}
    assert execution.counts(Kind.CUDA_CALL) == {"cudaLaunchKernel": 1, "cudaGetDevice": 1}


@pytest.mark.parametrize(("blocks", "sizes"), [("unlimited", [1003, 500_000]), (100, [1003])])
def test_a_module_that_gets_no_room_costs_a_warning(script, collect, tmp_path, blocks, sizes):
    for size in (500_000, 1003, 1003):
        (tmp_path / str(size)).write_bytes(b"x" * size)
        script.write("module", size)
    execution = collect("bash", "-c", f'ulimit -f {blocks}; "$@"', "bash")
    assert sorted(path.stat().st_size for path in tmp_path.glob("modules*/*")) == sizes
    assert not list(tmp_path.glob("modules.*"))
    assert ["ulimit -f" in text for text in execution.troubles] == ([] if len(sizes) == 2 else [True])


def test_a_window_holds_what_each_stream_did_in_it(script, spans):
    script.kernel("a", 10, 50, stream=1)
    script.kernel("a", 10, 30, stream=2)
    earlier = spans()
    script.kernel("a", 100, 103, stream=1)
    window = spans_between(earlier, spans(), 1)
    assert [(row.thread, row.times, row.seconds, row.clock) for row in window] == [(0, 1, 3e-6, 3e-6)]


@pytest.mark.slow
def test_a_trace_has_lines_shapes_and_the_cases_that_it_always_had(script, traced, tmp_path):
    source = tmp_path / "kernels.cu"
    source.write_text(KERNELS)
    script.write("module", build(tmp_path / "cubin", "nvcc", "-cubin", "-arch=sm_90", "-lineinfo", source))
    script.call("cudaMallocManaged", address=4096, size=4096, elsewhere=True)
    script.migration(TO_GPU, 5, 9, 4096, 4096)
    for stream in range(4):
        launch = script.call("cudaLaunchKernel", elsewhere=stream == 3)
        shape = {"blocks": 100 + 2 * stream, "registers": 128, "shared": (16, 32)}
        script.kernel("indexed", 10, 110, launch=launch, stream=stream, **shape)
    script.kernel("scale", 110, 120, gpu=1)
    script.work("copy", 120, 130, 8, TO_GPU, PAGEABLE_MEMORY, DEVICE_MEMORY, launch=script.call("cudaMemcpy"))
    script.call(SYNC, 200)
    script.write("device", "-", 0, 9, 64, 32, 65536, 233472)
    run = read_file(Destination(tmp_path).save(traced()))

    cases = {each.case.id: each for each in run.measurements}
    kernel = cases["kernel indexed"]
    assert (kernel.seconds, kernel.counters["count"], len(kernel.sites)) == (pytest.approx(400e-6), 4, 1)
    assert not cases[f"call {SYNC}"].sites
    on_gpu = {name: round(seconds * 1e6) for name, seconds in division(run).parts.items() if name.startswith("kernel")}
    assert on_gpu == {
        "kernel indexed": 100,
        "kernel scale": 10,
        "kernel copy to the GPU": 10,
        "kernel migration to the GPU": 4,
    }

    def place(stack):
        return str(users_frame(stack).line).rpartition("/")[2]

    rows = {(row.scope.name, row.thread): row for row in run.trace.rows if row.scope}
    usual, other = line_of(PROGRAM, "the usual line"), line_of(PROGRAM, "the other line")
    assert place(rows["indexed", 0].stack) == line_of(source, "the first line")
    assert [place(rows["indexed", stream].stack[1:]) for stream in range(4)] == [usual, usual, usual, other]
    assert [place(rows[key].stack) for key in [(SYNC, None), ("copy to the GPU", 5)]] == [usual, usual]
    assert place(rows["to the GPU", None].access.data.allocated_at) == other

    indexed, scale = run.trace.shapes
    assert (indexed.times, indexed.blocks, indexed.threads, indexed.shared_bytes) == (4, 103, 256, 48)
    assert (indexed.local_bytes, indexed.occupancy, scale.local_bytes, scale.occupancy) == (400, 0.25, 0, None)


def test_few_kernels_are_delivered_before_the_end(script, spans):
    for step in range(60):
        script.kernel("slow", 10 * step + 1, 10 * step + 9)
    script.write("vanish")
    assert 0 < sum(row.times for row in spans() if row.scope.kind == "gpu kernel") < 60
