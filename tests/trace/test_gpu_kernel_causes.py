"""Why a GPU's kernel is slower, in constructed traces: its atomics, its resources or its work."""

from dataclasses import replace

import pytest
from binaries import build
from gpu_traces import ADD, CROWDED, LOOP, OTHER_ADD, SHARED_ADD, SPREAD, only_cause, program
from traces import (
    MAIN,
    at,
    function,
    gpu_kernel,
    shape,
    spent,
    traced,
)

from atomics.analysis.causes.advice import advice_for
from atomics.analysis.causes.gpu import kernels_to_count
from atomics.analysis.causes.wording import text_of
from atomics.analysis.compare import compare
from atomics.analysis.site_changes import moved_to_global
from atomics.codegen.remedies import cuda_programs
from atomics.model.causes import Counts, Place
from atomics.model.counters import AtomicRequests, mean_of
from atomics.report.views.traces import trace_blocks
from atomics.trace.sources.spans import Modules


def binning(seconds, counted=None, *, sites=(ADD,), times=300, **resources):
    """`counted` holds a launch's requests, those at the busiest slice, and perhaps the atomics that it issued."""
    requests, busiest, issued = (*(counted or (0, 0)), 0)[:3]
    counters = [AtomicRequests("bin", 3, requests, busiest, 96, seconds / times, issued=issued)] if counted else []
    kernel = gpu_kernel("bin", seconds, first=23, launched=71, sites=sites, times=times)
    return program(kernel, counters=counters, shapes=[shape("bin", **resources)])


def test_crowded_atomics_are_contention_and_the_wait_for_them_is_no_cause():
    cause = only_cause(binning(0.017, SPREAD), binning(1.11, CROWDED))
    assert (cause.kind, cause.place) == ("contention", Place(None, "app.cu:24", "bin"))
    assert (cause.busiest[1:], round(cause.share.after, 2)) == ((8e4, 2.07e6), 0.59)
    assert "atomics.scatter_add" in advice_for(cause).remedy


def test_contention_names_every_line_that_it_may_be_at():
    sites = (SHARED_ADD, ADD, replace(OTHER_ADD, op="max"))
    cause = only_cause(binning(0.017, SPREAD, sites=sites), binning(1.11, CROWDED, sites=sites))
    assert text_of(cause) == (
        "atomics meet on few addresses in kernel bin; the L2 cache's busiest slice: 80,000 became 2,070,000 requests "
        "a launch, and 1.2% became 59.1% of them all; the counters do not tell which of app.cu:24 and app.cu:25 it is"
    )
    assert advice_for(cause).remedy == cuda_programs.PRIVATE_COPIES.advice


def test_a_librarys_kernel_goes_by_the_line_that_launches_it():
    sites = [replace(ADD, source=None)]
    cause = only_cause(binning(0.017, SPREAD, sites=sites), binning(1.11, CROWDED, sites=sites))
    assert cause.place == Place(MAIN, "app.cpp:71", "bin")


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        pytest.param(SPREAD, SPREAD, "ruled out", id="more arithmetic"),
        pytest.param(CROWDED, CROWDED, "ruled out", id="more arithmetic beside crowded atomics"),
        pytest.param((1e4, 200), (1e4, 6e3), "ruled out", id="too few requests to matter"),
        pytest.param((1e5, 6e4, 1e4), (3.5e6, 2.1e6, 3.5e5), "more requests", id="more data"),
        pytest.param((1e5, 6e4), (3.5e6, 2.1e6), "more requests", id="more data, or more collisions"),
        pytest.param((1e5, 6e4, 1e5), (3.5e6, 2.1e6, 1e5), "contention", id="few slots became fewer"),
    ],
)
def test_contention_needs_requests_that_outgrew_the_work_and_explain_the_time(before, after, found):
    cause = only_cause(binning(0.1, before), binning(1.1, after))
    assert (cause.crowding if cause.kind == "work" else cause.kind) == found


def test_contention_under_one_label_is_found_in_the_mean_counts_of_its_symbol():
    def side(seconds, busiest):
        others = [gpu_kernel("bin", 0.02, sites=[ADD], label=f"other {number}") for number in range(7)]
        counted = AtomicRequests("bin", 96, 6e6, (busiest + 7 * 8e4) / 8, 96, (seconds + 7 * 0.02) / 2400)
        return program(gpu_kernel("bin", seconds, sites=[ADD], label="skewed"), *others, counters=[counted])

    cause = only_cause(side(0.02, 8e4), side(1.11, 2.07e6))
    assert (cause.kind, cause.place.kernel) == ("contention", "skewed")


def labelled(**kernels):
    """Labels of one symbol. Each has its seconds, and a launch's requests and those at the busiest slice."""
    rows = [gpu_kernel("bin", seconds, sites=[ADD], label=label) for label, (seconds, _) in kernels.items()]
    each = [AtomicRequests("bin", 1, *counts, 96, seconds / 300, 2e5) for seconds, counts in kernels.values()]
    return program(*rows, counters=[mean_of(4 * each)])


def test_labels_that_were_always_crowded_do_not_dilute_the_one_that_became_so():
    others = dict.fromkeys("abc", (1.11, CROWDED))
    cause = only_cause(labelled(skewed=(0.02, SPREAD), **others), labelled(skewed=(1.11, CROWDED), **others))
    assert (cause.kind, cause.place.kernel, cause.busiest[1:]) == ("contention", "skewed", (8e4, 2.07e6))


@pytest.mark.parametrize(("seconds", "found"), [(2.2, ["ruled out", "contention"]), (1.2, ["mixed", "mixed"])])
def test_a_label_with_more_arithmetic_does_not_get_the_contention_of_another(seconds, found):
    base = labelled(skewed=(0.02, SPREAD), longer=(0.02, SPREAD))
    causes = compare(base, labelled(skewed=(1.11, CROWDED), longer=(seconds, SPREAD))).causes
    assert [each.crowding if each.kind == "work" else each.kind for each in causes] == found
    assert [each.place.kernel for each in causes] == ["longer", "skewed"]


def test_counts_of_launches_that_were_not_slow_rule_nothing_out():
    base, new = binning(0.1, SPREAD), binning(1.1)
    new.trace.counters.extend(base.trace.counters)
    assert only_cause(base, new).crowding == "not slow when counted"


def test_the_counters_do_not_clear_atomics_in_shared_memory():
    sites = (SHARED_ADD, ADD)
    text = text_of(only_cause(binning(0.1, SPREAD, sites=sites), binning(1.1, SPREAD, sites=sites)))
    assert text.endswith("its atomics (app.cu:22) is the suspect, but the counters do not see shared memory")


def test_more_launches_are_work_at_the_launch_and_are_not_worth_counting():
    cause = only_cause(binning(0.5), binning(1.5, times=900))
    assert (cause.kind, cause.launches, cause.place.source) == ("work", Counts("launches", 300, 900), "app.cpp:71")
    assert (cause.is_per_launch, kernels_to_count([cause])) == (False, [])


def test_more_launches_and_contention_share_the_seconds():
    causes = compare(binning(0.3, SPREAD), binning(2.8, CROWDED, times=600)).causes
    assert [(each.kind, round(each.seconds, 2)) for each in causes] == [("contention", 2.2), ("work", 0.3)]


def test_without_counters_contention_is_only_the_suspect():
    base, new = binning(0.017), binning(1.11)
    cause = only_cause(base, new)
    assert (cause.kind, cause.crowding, kernels_to_count([cause])) == ("work", "uncounted", [("bin", "bin")])
    for run in (base, new):
        run.trace.counters.append(AtomicRequests("bin", uncounted="the driver forbids it; set SETTING=0"))
    cause = only_cause(base, new)
    assert (kernels_to_count([cause]), advice_for(cause).lines) == ([], [])
    assert text_of(cause) == (
        "longer launches at app.cu:23 in kernel bin; no atomic or fence changed; contention at its atomics "
        "(app.cu:24) is the suspect, but it was not measured: the driver forbids it; set SETTING=0"
    )


def test_a_kernel_without_atomics_is_not_counted_or_suspected():
    cause = only_cause(binning(0.1, sites=()), binning(1.1, sites=(), blocks=8))
    assert (cause.atomics, cause.resources, kernels_to_count([cause])) == ((), (Counts("blocks", 4096, 8),), [])


def test_a_new_kernel_adds_only_what_it_takes_beyond_the_one_that_it_replaced():
    base = program(gpu_kernel("old_name", 0.9, launched=71), gpu_kernel("grew", 0.1))
    new = program(gpu_kernel("new_name", 0.9, launched=71), gpu_kernel("grew", 0.6))
    assert only_cause(base, new).place.kernel == "grew"


def test_a_new_kernel_is_counted_and_is_contention_only_if_one_slice_takes_its_time():
    base = program(gpu_kernel("privatized", 0.1, launched=71))
    assert kernels_to_count([only_cause(base, binning(1.11))]) == [("", "bin")]
    assert [only_cause(base, binning(1.11, each)).kind for each in (CROWDED, SPREAD)] == ["contention", "work"]


def test_another_instance_of_a_template_is_the_same_kernel():
    base = program(gpu_kernel("add<int>", 0.02, sites=[ADD]))
    cause = only_cause(base, program(gpu_kernel("add<short>", 0.8, sites=[LOOP])))
    assert (cause.change, cause.parts) == ("lost", ("kernel add<short>",))
    same_sites = only_cause(base, program(gpu_kernel("add<short>", 0.8, sites=[ADD])))
    assert kernels_to_count([same_sites]) == [("add<int>", "add<short>")]


@pytest.mark.parametrize("has_rows", [True, False])
def test_a_lost_native_atomic_in_a_kernel_that_got_faster_adds_no_negative_time(has_rows):
    runs = binning(0.5), binning(0.4, sites=[LOOP])
    comparison = compare(*(run if has_rows else replace(run, trace=None) for run in runs))
    (cause,) = comparison.causes
    assert (comparison.exit_code, cause.change, cause.seconds, cause.place.source) == (1, "lost", 0, "app.cu:18")


def test_a_lost_native_atomic_on_the_host_adds_no_negative_time():
    tally = function("tally")
    base, new = (traced(spent(clock, at(tally, 18, site=site))) for clock, site in ((0.5, ADD), (0.4, LOOP)))
    assert [(each.change, each.seconds) for each in compare(base, new).causes] == [("lost", 0)]


HISTOGRAM = """__global__ void histogram(const int* keys, int* bins) {
#ifdef NEW
  for (int k = 0; k < 4; k++) atomicAdd(bins + keys[threadIdx.x + k], 1);
#else
  __shared__ int own[64];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int k = 0; k < 4; k++) atomicAdd(own + keys[threadIdx.x + k], 1);
  __syncthreads();
  atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
#endif
}
"""


def test_an_atomic_that_left_shared_memory_in_compiled_code_is_named_as_that(tmp_path):
    (source := tmp_path / "histogram.cu").write_text(HISTOGRAM)
    runs, symbol = [], "_Z9histogramPKiPi"
    for name, seconds in (("OLD", 0.024), ("NEW", 1.14)):
        (tmp_path / name).mkdir()
        build(tmp_path / name / "module", "nvcc", "-cubin", "-arch=sm_90", "-lineinfo", f"-D{name}", source)
        runs.append(binning(seconds, sites=Modules(tmp_path / name).sites([symbol])[symbol]))
    cause = only_cause(*runs)
    assert (cause.kind, cause.change, cause.place.source) == ("site", "global", f"{source}:3")
    assert advice_for(cause).remedy == cuda_programs.BACK_TO_SHARED.advice
    assert only_cause(*(replace(run, trace=None) for run in runs)).change == "global"


@pytest.mark.parametrize(
    ("before", "after", "moved"),
    [
        ([SHARED_ADD, ADD], [OTHER_ADD], [OTHER_ADD]),
        ([SHARED_ADD, ADD], [ADD, OTHER_ADD], [OTHER_ADD]),
        ([replace(SHARED_ADD, mechanism="cas"), ADD], [OTHER_ADD], [OTHER_ADD]),
        ([SHARED_ADD, SHARED_ADD, ADD], [SHARED_ADD, ADD, ADD], []),
        ([SHARED_ADD, ADD], [SHARED_ADD, ADD, OTHER_ADD], []),
        ([replace(SHARED_ADD, op="max"), ADD], [ADD], []),
        ([SHARED_ADD], [replace(ADD, memory="generic")], []),
    ],
)
def test_which_atomics_moved_to_global_memory(before, after, moved):
    assert moved_to_global(before, after) == moved


@pytest.mark.parametrize(
    ("before", "after", "seconds", "kind"),
    [
        ({"registers": 128, "occupancy": 0.25}, {"local": 504}, 3.0, "spill"),
        ({}, {"local": 256}, 1.0, "spill"),
        ({"registers": 40}, {"local": 24}, 0.5, "spill"),
        pytest.param({}, {"local": 32, "registers": 36}, 1.0, "work", id="the frame of sin"),
        pytest.param({"local": 504}, {"local": 512}, 1.0, "work", id="it spilled before"),
        pytest.param({}, {"local": 504, "blocks": 16384}, 1.2, "work", id="more data"),
        ({}, {"shared": 100_000, "occupancy": 0.25}, 0.9, "occupancy"),
        pytest.param({}, {"registers": 64, "occupancy": 0.5}, 3.0, "work", id="slower than occupancy explains"),
        pytest.param({"blocks": 64}, {"blocks": 64, "occupancy": 0.25}, 0.9, "work", id="a grid that fills nothing"),
    ],
)
def test_resources_are_a_cause_only_where_they_can_explain_the_time(before, after, seconds, kind):
    cause = only_cause(binning(0.3, sites=(), **before), binning(seconds, sites=(), **after))
    assert (cause.kind, cause.place.source, bool(advice_for(cause).remedy)) == (kind, "app.cu:23", kind != "work")


def test_copies_of_an_atomic_on_a_line_that_moved_are_not_new():
    assert only_cause(binning(0.1), binning(1.1, sites=[OTHER_ADD] * 4)).kind == "work"
    assert only_cause(binning(0.1), binning(1.1, sites=[ADD, OTHER_ADD])).sites == (OTHER_ADD,)


def test_a_rise_that_is_spread_over_many_kernels_is_one_cause():
    base, new = (program(*(gpu_kernel(f"k{n}", seconds) for n in range(40))) for seconds in (0.02, 0.03))
    assert only_cause(base, new).more_places == 39


def test_the_table_of_kernels_has_each_grid_and_only_the_resources_that_are_tight():
    shapes = [shape("wide", registers=128, local=504, occupancy=0.25), shape("smooth", blocks=16384)]
    (table,) = (
        each for each in trace_blocks(program(gpu_kernel("wide", 1.0), shapes=shapes)) if each.title == "Kernels"
    )
    assert [row[2:] for row in table.rows] == [
        ["4,096 × 256", "wide", "504 B of local memory a thread; 25% occupancy, with 128 registers"],
        ["16,384 × 256", "smooth", ""],
    ]


def test_a_kernel_that_grew_with_its_grid_is_not_suspected_of_contention():
    def cause(seconds):
        return only_cause(binning(0.5, blocks=1000), binning(seconds, blocks=1500))

    assert text_of(cause(0.75)).startswith("larger launches") and "suspect" not in text_of(cause(0.75))
    assert text_of(cause(1.5)).startswith("longer launches") and "suspect" in text_of(cause(1.5))
