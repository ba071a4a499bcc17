"""The causes between a GPU's kernels, in constructed traces: overlap, copies, migration and the host's calls."""

from dataclasses import replace

import pytest
from gpu_traces import ADD, CROWDED, GIGABYTES, SPREAD, SYNC, UP, only_cause, program
from traces import (
    MAIN,
    at,
    cuda_call,
    from_line,
    function,
    gpu_copy,
    gpu_kernel,
    in_libc,
    migration,
    spent,
    traced,
)

from atomics.analysis.causes import costs
from atomics.analysis.causes.advice import advice_for
from atomics.analysis.causes.wording import as_json, text_of
from atomics.analysis.compare import compare
from atomics.codegen.remedies import cuda_programs
from atomics.model.causes import Place
from atomics.model.counters import AtomicRequests
from atomics.model.launches import PAGEABLE
from atomics.model.trace import Launches, Location, TimeBlock
from atomics.report.views.trace_changes import causes_document


def narrow(streams):
    clock = 0.3 / len(set(streams))
    return [gpu_kernel("narrow", 0.3, first=51, launched=74, clock=clock, stream=each) for each in streams]


def test_kernels_in_one_stream_lost_their_overlap_at_their_launch():
    cause = only_cause(program(*narrow([1, 2, 3, 4])), program(*narrow([0, 0, 0, 0])))
    assert (cause.kind, cause.place) == ("overlap", Place(MAIN, "app.cpp:74", "narrow"))
    assert (cause.at_once[1:], cause.streams[1:]) == (pytest.approx((4, 1)), (4, 1))


def test_lost_overlap_is_at_the_launch_that_changed_its_stream():
    def side(share, stream):
        first = gpu_kernel("first", 0.5, launched=10, clock=0.5 * share, stream=1)
        return program(first, gpu_kernel("second", 0.4, launched=11, clock=0.4 * share, stream=stream))

    assert only_cause(side(0.55, 2), side(1, 1)).place.source == "app.cpp:11"


def test_a_kernel_that_outlasts_or_loses_its_neighbour_lost_no_overlap():
    brief, beside = (gpu_kernel(name, 0.4, clock=0.2, stream=stream) for stream, name in enumerate(("grew", "beside")))
    base = program(brief, beside)
    assert only_cause(base, program(gpu_kernel("grew", 2.0, clock=1.8), beside)).kind == "work"
    alone = program(gpu_kernel("grew", 0.4), gpu_kernel("added", 0.5))
    assert only_cause(base, alone).place.kernel == "added"


def test_a_kernel_that_grows_beside_a_longer_one_is_not_blamed_for_that_ones_rise():
    def side(brief, long):
        beside = gpu_kernel("brief", brief, clock=brief / 2, stream=1)
        return program(beside, gpu_kernel("long", long, clock=long - brief / 2))

    cause, *_ = compare(side(0.09, 0.6), side(0.57, 0.78)).causes
    assert (cause.place.kernel, cause.seconds) == ("long", pytest.approx(0.18, rel=0.1))


def side_by_side(on_gpu, on_host):
    """The host works while the GPU does, and then waits for it if it is done first."""
    waits = max(0, on_gpu - on_host)
    rows = gpu_kernel("force", on_gpu), spent(on_host, at(function("bookkeeping"), 30))
    run = traced(*rows, cuda_call(SYNC, 0.002, covered=waits, line=79), untraced=0.2 + on_host + waits)
    run.trace.executions[:] = [replace(each, seconds=0.2 + on_host + waits) for each in run.trace.executions]
    return run


def test_a_kernels_rise_behind_a_busier_host_is_no_cause():
    assert only_cause(side_by_side(0.1, 1.0), side_by_side(1.2, 1.5)).place.function == "bookkeeping"


def test_the_hosts_rise_behind_a_busier_gpu_does_not_come_first():
    cause, *others = compare(side_by_side(2.0, 0.1), side_by_side(2.5, 1.9)).causes
    assert (cause.place.kernel, cause.seconds) == ("force", pytest.approx(0.5))
    assert sum(each.seconds for each in others) < 0.25


def test_one_rank_of_a_job_is_not_passed_off_as_the_job():
    alone = program()
    one_rank = replace(alone, settings=alone.settings | {"job": "7", "rank": 1, "ranks": 2})
    assert ["only rank 1 of 2" in " ".join(compare(run, run).notes) for run in (one_rank, alone)] == [True, False]


def test_a_wait_for_a_processor_is_not_the_synchronises():
    base = program(gpu_kernel("grew", 0.1))
    late = cuda_call(SYNC, 0.3, line=79, times=0), spent(0.3, activity="ready")
    causes = compare(base, program(gpu_kernel("grew", 0.6), *late)).causes
    assert causes[0].place.kernel == "grew" and SYNC not in " ".join(map(text_of, causes))


@pytest.mark.parametrize("is_static", [False, True])
def test_samples_in_cudas_runtime_do_not_count_its_call_again(is_static):
    inside = function("cudaMalloc")
    if not is_static:
        inside = replace(inside, mapping=replace(inside.mapping, path="/lib/libcudart.so.13", role="system"))
    samples = spent(0.4, Location(inside, 0), *from_line(52))
    new = program(cuda_call("cudaMalloc", 0.4, line=52), samples, untraced=program().trace.seconds + 0.4)
    assert only_cause(program(), new).kind == "allocation"


def test_kernels_that_overlap_and_get_longer_add_only_their_share_of_the_clock():
    rows = narrow([1, 2, 3, 4])
    longer = [row._replace(seconds=3 * row.seconds, clock=3 * row.clock) for row in rows]
    assert only_cause(program(*rows), program(*longer)).seconds == pytest.approx(0.6)


def upload(seconds, label="", own=0.003, size=5 * GIGABYTES, line=75):
    return gpu_copy(UP, seconds, size, line=line, label=label), cuda_call("cudaMemcpy", own, covered=seconds, line=line)


def test_a_copy_that_became_pageable_has_the_time_of_its_call_too():
    cause = only_cause(program(*upload(0.1)), program(*upload(0.3, PAGEABLE, own=0.25)))
    assert (cause.kind, cause.place.source, cause.size[1:]) == ("pageable", "app.cpp:75", (0, 5 * GIGABYTES))
    assert text_of(cause) == (
        "a copy to the GPU now uses pageable memory at app.cpp:75 in main; copied this way: 0 bytes became 5.0 GB"
    )


def test_the_overlap_that_a_pageable_copy_loses_is_its_own():
    base = program(gpu_copy(UP, 0.4, GIGABYTES, line=75, clock=0.2), gpu_kernel("beside", 0.4, clock=0.2, stream=1))
    new = program(gpu_copy(UP, 0.5, GIGABYTES, line=75, label=PAGEABLE), gpu_kernel("beside", 0.4, stream=1))
    assert only_cause(base, new).kind == "pageable"


def test_a_copy_that_is_new_or_larger_did_not_become_pageable():
    base = program(*upload(0.1, PAGEABLE))
    larger = only_cause(base, program(*upload(0.5, PAGEABLE, size=25 * GIGABYTES)))
    added = only_cause(base, program(*upload(0.1, PAGEABLE), *upload(0.4, PAGEABLE, line=77)))
    assert [(each.kind, each.place.source, each.is_pageable) for each in (larger, added)] == [
        ("work", "app.cpp:75", True),
        ("work", "app.cpp:77", True),
    ]


def test_a_new_copy_between_gpus_is_named_with_its_line():
    cause = only_cause(program(), program(gpu_copy("copy between GPUs", 0.4, GIGABYTES, line=40)))
    assert (cause.direction, cause.place.source, cause.copies[1:]) == ("copy between GPUs", "app.cpp:40", (0, 300))
    assert advice_for(cause).remedy == cuda_programs.COPY_ONCE.advice


def test_each_new_allocation_is_at_its_own_line():
    first = cuda_call("cudaMalloc", 0.002, line=56, times=3)
    each_step = cuda_call("cudaMalloc", 0.15, line=52, times=1200)
    freed = cuda_call("cudaFree", 0.2, covered=0.09, line=76, times=1200)
    causes = compare(program(first), program(first, each_step, freed)).causes
    assert [(each.kind, each.call, each.place.source, round(each.seconds, 2)) for each in causes] == [
        ("allocation", "cudaFree", "app.cpp:76", 0.2),
        ("allocation", "cudaMalloc", "app.cpp:52", 0.15),
    ]
    assert advice_for(causes[0]).remedy == cuda_programs.REUSE_GPU_MEMORY.advice


def test_a_call_that_only_moved_to_another_function_is_no_cause():
    moved = cuda_call("cudaMalloc", 0.3)._replace(stack=(at(function("renamed"), 5),))
    base = program(cuda_call("cudaMalloc", 0.3, line=56), gpu_kernel("grew", 0.1))
    assert only_cause(base, program(moved, gpu_kernel("grew", 0.6))).place.kernel == "grew"


def test_a_synchronise_that_keeps_the_host_from_working_beside_the_gpu_has_that_wait():
    rows = gpu_kernel("force", 0.5), spent(0.6, at(function("bookkeeping"), 30))
    base = program(*rows, waits=0.01, untraced=1.1)
    new = program(*rows, cuda_call(SYNC, 0.01, covered=0.59, line=33, times=3000), waits=0.01, untraced=1.7)
    cause = only_cause(base, new)
    assert (cause.kind, cause.place.source, cause.counts[1:]) == ("fences", "app.cpp:33", (0, 3000))
    assert advice_for(cause).remedy == cuda_programs.WAIT_ONCE.advice


def paging(moves, *, sampled=True, recorded=True):
    """The host touches managed pages at line 78, and the kernel that is launched at line 77 faults them back."""
    stall, size = moves * 30e-6, moves * 65536
    kernels = [gpu_kernel("scale", 0.004, first=14, launched=69)]
    kernels += [gpu_kernel("scale", 0.004 + stall, first=14, launched=77, clock=0.004 + 0.9 * stall)]
    there = migration("to the GPU", 0.2 * stall, size, times=moves, allocated=60, clock=0.1 * stall)
    back = [migration("from the GPU", 0.1 * stall, size, times=moves, allocated=60)] if moves > 100 else []
    faults = [spent(stall, *from_line(78), activity="faulting", times=moves)] if back else []
    rows = [*kernels, cuda_call("cudaMallocManaged", 0.02, line=60, times=1), *faults]
    rows += [there, *back] if recorded else []
    return program(*rows, waits=0.108 + stall, untraced=0.63 + 2 * stall, sampled=sampled)


def test_migration_holds_the_stalled_kernel_and_the_hosts_faults():
    cause = only_cause(paging(8), paging(19200))
    assert (cause.kind, cause.place.source, cause.stalled) == ("migration", "app.cpp:78", ("scale",))
    assert as_json(cause)["data"] == ["the block allocated at app.cpp:60"]
    assert advice_for(cause).remedy == cuda_programs.KEEP_ON_THE_GPU.advice


def test_without_samples_migration_is_at_its_allocation():
    (cause,) = compare(paging(8, sampled=False), paging(19200, sampled=False)).causes
    assert (cause.kind, cause.place.source) == ("migration", "app.cpp:60")


def test_migrations_that_were_not_recorded_are_not_claimed():
    causes = compare(paging(8, recorded=False), paging(19200, recorded=False)).causes
    assert {each.kind for each in causes} == {"page-faults", "work"}
    assert [each.may_migrate for each in causes if each.kind == "work"] == [True]


def test_a_few_more_migrations_do_not_explain_a_much_slower_kernel():
    def side(seconds, moves):
        moved = migration("to the GPU", moves * 5e-6, moves * 65536, times=moves, allocated=60)
        return program(gpu_kernel("grew", seconds), moved)

    assert only_cause(side(0.1, 8), side(1.0, 80)).kind == "work"


def test_a_slow_start_in_one_traced_execution_is_no_cause():
    base = program(*upload(0.1), executions=1)
    new = program(*upload(0.4, PAGEABLE), context=1.2, executions=1, untraced=base.trace.seconds + 0.3)
    assert only_cause(base, new).kind == "pageable"
    assert only_cause(base, program(*upload(0.1), context=1.2)).inside == "creating a context"


def test_a_driver_that_takes_longer_to_start_is_a_cause():
    def side(seconds):
        driver = function("cuInit")
        driver = replace(driver, mapping=replace(driver.mapping, path="/lib/libcuda.so.1", role="runtime"))
        starting = spent(seconds, in_libc("ioctl"), Location(driver, 0), *from_line(56), activity="system")
        return program(starting, untraced=0.5 + seconds)

    assert only_cause(side(0.03), side(1.5)).inside == "starting CUDA"


def test_the_drivers_spinning_is_no_cause_where_its_stack_broke_off():
    def side(seconds):
        spinning = [spent(seconds / 4, in_libc(name)) for name in ("clock_gettime", "pthread_mutex_lock")]
        return program(gpu_kernel("grew", seconds), *spinning, untraced=0.6 + seconds)

    assert only_cause(side(0.1), side(1.1)).place.kernel == "grew"


def test_a_loop_that_polls_for_a_slower_kernel_is_no_cause():
    def side(seconds):
        polls = cuda_call("cudaStreamQuery", 0.001, covered=0.3 * seconds, times=round(200_000 * seconds))
        loop = spent(0.7 * seconds, *from_line(80))
        return program(gpu_kernel("grew", seconds), polls, loop, waits=0, untraced=0.6 + seconds)

    assert only_cause(side(0.1), side(1.1)).place.kernel == "grew"


def test_one_trace_has_its_costs_on_the_gpu():
    kernel = gpu_kernel("bin", 1.1, first=23, sites=[ADD])
    moved = migration("to the GPU", 0.15, GIGABYTES, times=9000, allocated=60)
    rows = kernel, *upload(0.5, PAGEABLE), cuda_call("cudaMalloc", 0.4, line=52), moved
    found = costs(program(*rows, counters=[AtomicRequests("bin", 3, *CROWDED, 96)]))
    assert [(each.kind, each.place.source) for each in found if each.kind != "work"] == [
        ("contention", "app.cu:24"),
        ("pageable", "app.cpp:75"),
        ("allocation", "app.cpp:52"),
        ("migration", "app.cpp:60"),
    ]
    assert not any("became" in text_of(each) for each in found)
    assert "contention" not in {e.kind for e in costs(program(*rows, counters=[AtomicRequests("bin", 3, *SPREAD, 96)]))}


def test_lost_overlap_is_named_though_the_blocks_of_time_find_each_launch_the_same():
    def side(rows):
        run = program(*rows, context=0.001, executions=1)
        launches = {row.scope: Launches(10, 0.04) for row in rows}
        run.trace.blocks.extend(TimeBlock(0, run.trace.seconds / 30, 0.01, 0, launches) for _ in range(30))
        del run.measurements[0].samples[1:]
        return replace(run, settings={"recorded": "cpu"})

    comparison = compare(side(narrow([1, 2, 3, 4])), side(narrow([0, 0, 0, 0])))
    assert [each.verdict for each in comparison.findings if each.id == "kernel narrow" and each.blocks] == ["same"]
    assert [each.kind for each in comparison.causes] == ["overlap"]
    assert causes_document(comparison)["explained"] == pytest.approx(1, abs=0.05)
