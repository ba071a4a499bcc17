"""On a GPU, each remedy keeps the result, and its trace shows fewer of the events that it names."""

from collections import Counter

import pytest
from cuda_examples import EXAMPLES
from gpu_programs import need_two_gpus, skip_without_counters

from atomics.codegen.remedies.data import Event
from atomics.model.launches import PAGEABLE
from atomics.runner.chores import Chores
from atomics.runner.program import Command
from atomics.trace.counters import Counted, CountersPass
from atomics.trace.tracing import Tracing

pytestmark = pytest.mark.gpu
STEPS = 20


def spans(trace, kind):
    return [row for row in trace.rows if row.activity == "span" and row.scope.kind == kind]


def calls_of(trace, name):
    return sum(row.times for row in spans(trace, "call") if row.scope.name == name)


def in_the_busiest_stream(trace):
    launches = Counter()
    for row in spans(trace, "gpu kernel"):
        launches[row.thread] += row.times
    return max(launches.values())


AMOUNTS = {
    Event.CROWDED_ATOMICS: lambda trace: sum(each.busiest for each in trace.counters),
    Event.GLOBAL_ATOMICS: lambda trace: sum(each.requests for each in trace.counters),
    Event.LOCAL_BYTES: lambda trace: max(each.local_bytes for each in trace.shapes),
    Event.REGISTERS: lambda trace: max(each.registers for each in trace.shapes),
    Event.SHARED_BYTES: lambda trace: max(each.shared_bytes for each in trace.shapes),
    Event.MIGRATED_BYTES: lambda trace: sum(row.size for row in spans(trace, "migration")),
    Event.PAGEABLE_BYTES: lambda trace: sum(row.size for row in spans(trace, "copy") if row.scope.label == PAGEABLE),
    Event.PEER_BYTES: lambda trace: sum(row.size for row in spans(trace, "copy") if "between" in row.scope.name),
    Event.QUEUED_KERNELS: in_the_busiest_stream,
    Event.GPU_ALLOCATIONS: lambda trace: calls_of(trace, "cudaMalloc"),
    Event.SYNCHRONISES: lambda trace: calls_of(trace, "cudaDeviceSynchronize"),
}


def traced(program, example, folder):
    """Its trace with the kernels that hold atomics, and the result that it printed."""
    folder.mkdir()
    command = Command([str(program), str(example.number), str(STEPS)], timeout=60)
    tracing = Tracing(command, folder)
    execution = tracing.trace(0)
    assert not execution.trouble
    trace = tracing.as_run().trace
    symbols = {row.scope.name for row in spans(trace, "gpu kernel") if row.stack and row.stack[0].function.sites}
    return Counted(command, trace, sorted(symbols)), execution.last_words


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_a_change_keeps_the_result_and_removes_its_events(gpu_programs, tmp_path, example):
    if (event := example.change.removes) is Event.PEER_BYTES:
        need_two_gpus()
    before, first_result = traced(gpu_programs.before, example, tmp_path / "before")
    after, second_result = traced(gpu_programs.after, example, tmp_path / "after")
    assert first_result == second_result and "result" in first_result
    if event in (Event.CROWDED_ATOMICS, Event.GLOBAL_ATOMICS):
        for side, entries in zip((after, before), CountersPass(Chores(), print).count(after, before), strict=True):
            skip_without_counters(entries)
            assert [each.uncounted for each in entries] == [None]
            side.trace.counters.extend(entries)
    amounts = [AMOUNTS[event](side.trace) for side in (before, after)]
    assert amounts[0] > 2 * amounts[1], [(side.trace.shapes, side.trace.counters) for side in (before, after)]
    if event is Event.MIGRATED_BYTES:
        moves = spans(before.trace, "migration")
        assert {row.access and row.access.data.kind for row in moves} == {"managed"}, moves
    if event in (Event.REGISTERS, Event.SHARED_BYTES):
        assert before.trace.shapes[0].occupancy < after.trace.shapes[0].occupancy
