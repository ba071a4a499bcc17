"""Real traces from an H200, judged by today's rules. Each pair is the two sides of one `ab`.

Those of gpu.cu are of eight planted regressions. The others are of the programs in tests/data and of the remedies'
examples; scripts/figures/record_gpu_cases.py records those that the GPU tests run.
"""

from collections import Counter
from pathlib import PurePath

import pytest
from recorded import recording

from atomics.analysis.causes import costs
from atomics.analysis.causes.advice import advice_for
from atomics.analysis.causes.wording import text_of
from atomics.analysis.compare import compare
from atomics.codegen.remedies import cuda_programs as remedies
from atomics.profile.clock import division

# The kind and the line of the first cause, and words of its remedy.
FIRST_CAUSES = {
    "graph": ("site", "gpu.cu:18", "atomicMax"),
    "global": ("site", "gpu.cu:29", remedies.BACK_TO_SHARED.advice),
    "fewer-bins": ("contention", "gpu.cu:24", remedies.SCATTER_ADD.advice),
    "spill": ("spill", "gpu.cu:39", remedies.KEEP_IN_REGISTERS.advice),
    "streams": ("overlap", "gpu.cu:74", remedies.OWN_STREAMS.advice),
    "pageable": ("pageable", "gpu.cu:75", remedies.PIN_MEMORY.advice),
    "allocate": ("allocation", "gpu.cu:76", remedies.REUSE_GPU_MEMORY.advice),
    "managed": ("migration", "gpu.cu:78", remedies.KEEP_ON_THE_GPU.advice),
    "missed-overload": ("site", "kokkos_program.cpp:27", "atomicAdd"),
    "shared-increment": ("site", "cuda_program.cu:24", "atomicAdd"),
    "async-malloc": ("allocation", "cuda_program.cu:58", None),
    "sampler-fence": ("fences", "kokkos_program.cpp:26", None),
    "torch": ("contention", "sums_by_index.py:29", remedies.SCATTER_ADD.advice),
    "triton": ("contention", "sums_by_index.py:22", remedies.SCATTER_ADD.advice),
    "kokkos": ("contention", "deposit.cpp:16", remedies.SCATTER_ADD.advice),
    "late-skew": ("contention", "gpu_scenes.cu:52", remedies.SCATTER_ADD.advice),
    "scatter-add": ("contention", "examples.cu:39", remedies.SCATTER_ADD.advice),
    "less-shared-memory": ("occupancy", "examples.cu:109", remedies.LESS_SHARED_MEMORY.advice),
    "arithmetic": ("work", "gpu_scenes.cu:49", None),
}


@pytest.fixture(scope="module")
def runs():
    return {label: run for label, (run,) in recording("h200-traces").items()}


def compared(runs, name):
    return compare(runs[f"{name}-a"], runs[f"{name}-b"])


@pytest.mark.parametrize("name", FIRST_CAUSES)
def test_the_first_cause_has_its_kind_its_line_and_its_remedy(runs, name):
    kind, line, remedy = FIRST_CAUSES[name]
    comparison = compared(runs, name)
    first = comparison.causes[0]
    assert (comparison.exit_code, first.kind, PurePath(first.place.source).name) == (1, kind, line)
    assert remedy in advice_for(first).remedy if remedy else not advice_for(first).remedy
    assert {each.kind for each in comparison.causes} == {kind}
    assert sum(each.seconds for each in comparison.causes) == pytest.approx(
        comparison.findings[0].added_seconds, rel=0.5
    )


def test_the_counters_clear_a_kernel_that_only_does_more_arithmetic(runs):
    assert [each.crowding for each in compared(runs, "arithmetic").causes] == ["ruled out"] * 2


def test_a_tools_fences_are_one_cause_with_the_launches_that_they_expose(runs):
    comparison = compared(runs, "sampler-fence")
    (cause,) = comparison.causes
    assert cause.seconds == pytest.approx(comparison.findings[0].added_seconds, rel=0.05)
    assert (cause.counts[1:], cause.more_places) == ((0, 32_000), 3)
    assert "Tool Requested Fence" in text_of(cause)


def test_one_trace_gives_no_remedy_for_faults_that_may_be_of_managed_pages(runs):
    found = {each.kind: each for each in costs(runs["managed-b"])}
    assert found["page-faults"].may_be_managed and not advice_for(found["page-faults"]).remedy
    assert advice_for(found["migration"]).remedy == remedies.KEEP_ON_THE_GPU.advice


def test_cudas_start_is_on_the_clock(runs):
    found = division(runs["allocate-a"])
    assert found.parts["call starting CUDA"] > found.remainder >= 0


def test_a_program_that_polled_200000_times_has_its_labels(runs):
    spans = Counter()
    for row in (each for each in runs["polling"].trace.rows if each.activity == "span"):
        spans[row.scope.label or row.scope.name] += row.times
    assert [spans[name] for name in ("before", "awaited", "after", "cudaStreamQuery")] == [1, 1, 1, 200_000]


def test_the_noise_of_cudas_start_is_no_cause_in_a_program_that_is_no_slower(runs):
    assert compare(runs["global-a"], runs["allocate-a"]).causes == []
