"""One execution a side, judged by its time for each launch."""

from dataclasses import replace
from itertools import permutations, product

import pytest
from nights import KERNELS, night
from recorded import recording

from atomics.analysis.causes.wording import text_of
from atomics.analysis.compare import compare
from atomics.analysis.margins import Margins
from atomics.model.trace import TimeBlock
from atomics.report.views.comparisons import conclusion
from atomics.store.folder import as_one_run

WHOLE = {}  # the settings of an execution that is no window


def verdicts(comparison):
    return {each.id.removeprefix("kernel "): each.verdict for each in comparison.findings if each.blocks}


def slower(comparison):
    return {name for name, verdict in verdicts(comparison).items() if verdict == "slower"}


@pytest.mark.parametrize("settings", [WHOLE, {"after": 5.0}])
def test_forty_percent_in_one_kernel_is_found_with_its_cause(settings):
    comparison = compare(night(1, settings=settings), night(2, {"build": 1.4}, settings=settings))
    assert (comparison.exit_code, slower(comparison)) == (1, {"program", "build"})
    build = comparison.findings[1]
    assert build.low < 1.4 < build.high
    assert build.new_seconds / build.base_seconds == pytest.approx(build.ratio)
    (cause,) = comparison.causes
    assert (cause.place.kernel, cause.place.source) == ("build", "app.cpp:20")
    assert verdicts(comparison)["force"] == "same"
    assert not any("one process" in note for note in comparison.notes)


def test_a_kernel_fails_a_program_that_stays_within_its_margin():
    comparison = compare(night(1), night(2, {"move": 1.25}))
    assert (comparison.exit_code, slower(comparison)) == (1, {"move"})
    assert [each.place.kernel for each in comparison.causes] == ["move"]
    assert conclusion(comparison).title.startswith("Slower: kernel move, 1.2")


def test_ten_percent_is_found_among_steady_gpu_kernels():
    options = {"kind": "gpu kernel", "noise": 0.005}
    found = [compare(night(seed, **options), night(seed + 50, {"halo": 1.1}, **options)) for seed in range(10)]
    assert [slower(each) for each in found] == [{"halo"}] * 10
    assert {each.causes[0].place.kernel for each in found} == {"halo"}


def test_regions_are_judged_where_there_are_no_kernels():
    comparison = compare(night(1, kind="region"), night(2, {"build": 1.4}, kind="region", blocks=20))
    assert slower(comparison) == {"program", "region build"}
    assert [each.place.function for each in comparison.causes] == ["build"]


@pytest.mark.parametrize(("before", "after"), [(40, 16), (16, 40)])
def test_windows_of_different_length_are_compared_at_equal_work(before, after):
    same = compare(night(1, blocks=before), night(2, blocks=after))
    assert (same.exit_code, same.findings[0].verdict, same.causes) == (0, "same", [])
    (cause,) = compare(night(1, blocks=before), night(2, {"force": 1.5}, blocks=after)).causes
    assert cause.seconds == pytest.approx(160 * KERNELS["force"] * 0.5, rel=0.1)
    assert cause.launches is None


def test_an_unfinished_run_is_not_faster_for_being_shorter():
    comparison = compare(night(1, settings=WHOLE), night(2, {"force": 1.5}, blocks=12, settings=WHOLE, partial=True))
    assert slower(comparison) == {"program", "force"}


def test_a_region_that_fails_alone_gets_the_cause_within_it():
    comparison = compare(night(1, kind="region"), night(2, {"move": 1.4}, kind="region"))
    assert (slower(comparison), [each.place.function for each in comparison.causes]) == ({"region move"}, ["move"])


def test_launches_that_span_little_of_a_whole_execution_do_not_speak_for_the_program():
    runs = night(1, settings=WHOLE), night(2, {"force": 1.5}, settings=WHOLE)
    for run in runs:
        run.trace.blocks.append(TimeBlock(0, 100, 100, 0, {}))
        run.measurements[0].samples[0].rounds[0] += 100
    program, force, *_ = compare(*runs).findings
    assert (program.blocks, program.ratio) == (None, pytest.approx(1.05, abs=0.01))
    assert (force.id, force.verdict) == ("kernel force", "slower")


def test_unfinished_runs_of_different_length_need_blocks():
    runs = (night(seed, blocks=blocks, settings=WHOLE, partial=True) for seed, blocks in ((1, 30), (2, 3)))
    assert compare(*runs).exit_code == 3


def test_time_between_the_kernels_makes_the_program_slower():
    comparison = compare(night(1), night(2, host=0.03, blocks=28))
    assert slower(comparison) == {"program"}
    assert [each.place.function for each in comparison.causes] == ["bookkeeping"]


def test_without_a_measure_of_work_it_cannot_tell():
    comparison = compare(night(1, kernels={}), night(2, kernels={}))
    assert (comparison.exit_code, [each.verdict for each in comparison.findings]) == (3, ["incomparable"])
    assert conclusion(comparison).title.startswith("Cannot tell")


def test_windows_whose_launches_are_out_of_step_do_not_pass():
    comparison = compare(night(1), night(2, launches={"force": 2}))
    assert (comparison.exit_code, slower(comparison)) == (3, set())
    assert "kernel force went from 360 to 720" in " ".join(conclusion(comparison).lines)


def test_more_launches_make_a_whole_execution_slower():
    comparison = compare(night(1, settings=WHOLE), night(2, launches={"force": 2}, settings=WHOLE))
    assert slower(comparison) == {"program", "force"}
    assert comparison.findings[1].ratio == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("settings", [WHOLE, {"after": 5.0}])
def test_half_as_many_launches_of_twice_the_length_are_not_slower(settings):
    fused = night(2, {"force": 2}, launches={"force": 0.5}, settings=settings)
    assert slower(compare(night(1, settings=settings), fused)) == set()


def test_time_that_only_moved_between_kernels_fails_nothing():
    assert compare(night(1), night(2, {"build": 4 / 3, "force": 0.75})).exit_code == 0


def test_kernels_that_all_move_together_may_be_the_machine_unless_they_move_far():
    drifted = compare(night(1), night(2, dict.fromkeys(KERNELS, 1.3), host=0.0065))
    assert (drifted.exit_code, set(verdicts(drifted).values())) == (0, {"inconclusive"})
    assert drifted.could_hide.could_hide > 1.3
    assert slower(compare(night(1), night(2, dict.fromkeys(KERNELS, 2)))) == {"program", *KERNELS}


def test_a_kernel_is_not_slower_because_the_others_got_faster():
    comparison = compare(night(1), night(2, {"force": 0.7, "build": 0.7, "halo": 0.7}))
    assert (comparison.exit_code, slower(comparison)) == (0, set())


def test_a_lone_kernel_keeps_the_margin_of_one_process_unless_another_is_asked_for():
    runs = night(1, kernels={"force": 0.04}), night(2, {"force": 1.3}, kernels={"force": 0.04})
    assert set(verdicts(compare(*runs)).values()) == {"inconclusive"}
    assert slower(compare(*runs, Margins(0.1))) == {"program", "force"}


def test_other_work_on_the_cores_neither_raises_an_alarm_nor_hides_a_change():
    loaded = compare(night(1, load=0.1), night(2, load=0.8))
    assert (loaded.exit_code, loaded.findings[0].verdict) == (0, "inconclusive")  # its own pinning would look the same
    assert loaded.findings[0].ratio == pytest.approx(1, abs=0.05)
    hidden = compare(night(1, load=0.8), night(2, {"force": 1.25}, load=0.1))
    assert slower(hidden) - {"program"} == {"force"}
    assert [each.place.kernel for each in hidden.causes] == ["force"]


def test_waiting_is_no_excuse_where_the_programs_own_variables_changed():
    pinned = replace(night(2, load=0.7), environment={"$OMP_PLACES": "{0}"})
    assert compare(night(1), pinned).findings[0].verdict == "slower"


def test_three_times_as_long_never_passes_though_the_waiting_explains_it():
    assert compare(night(1, load=0.05), night(2, load=1.3)).exit_code == 3


def test_a_folder_of_windows_is_a_baseline_of_several_executions():
    base = as_one_run([night(seed, blocks=20 + 5 * seed) for seed in range(3)], "before")
    assert [each.number for each in base.trace.executions] == [0, 1, 2]
    assert compare(base, night(9)).exit_code == 0
    assert slower(compare(base, night(9, {"force": 1.3}))) == {"program", "force"}
    after = as_one_run([night(seed, {"force": 1.5}, blocks=10 * seed) for seed in (3, 4, 5)], "after")
    comparison = compare(base, after)
    assert comparison.findings[0].ratio == pytest.approx(1.19, abs=0.02)
    assert [each.place.kernel for each in comparison.causes] == ["force"]


@pytest.fixture(scope="module")
def recorded():
    """Windows of 60 s of ExaMiniMD on two busy cores, by what was planted in them."""
    return recording("examinimd-windows")


@pytest.mark.slow
def test_real_windows_of_unchanged_code_pass_unless_other_work_tripled_their_time(recorded):
    comparisons = [compare(*pair) for pair in permutations(recorded["unchanged"], 2)]
    tripled = [each.new.trace.seconds >= 3 * each.base.trace.seconds for each in comparisons]
    assert [each.exit_code for each in comparisons] == [3 if each else 0 for each in tripled]
    assert tripled.count(False) == 18


@pytest.mark.parametrize(
    ("label", "kernel"), [("force", "ForceLJNeigh::compute"), ("neighbours", "Neighbor2D::fill_neigh_list_full")]
)
def test_a_quarter_more_in_one_real_kernel_is_found(recorded, label, kernel):
    comparisons = [compare(*pair) for pair in product(recorded["unchanged"], recorded[label])]
    found = [each for each in comparisons if slower(each) - {"program"} == {kernel}]
    assert len(found) >= 0.9 * len(comparisons) > 0
    assert {each.causes[0].place.kernel for each in found} == {kernel}


@pytest.fixture(scope="module")
def on_a_gpu():
    """Windows of 60 s of scripts/figures/peers/steps.cu on an H200. In the first three, the host's cores were busy."""
    return recording("h200-windows")


def test_real_windows_of_an_unchanged_gpu_program_pass(on_a_gpu):
    assert [compare(*pair).exit_code for pair in permutations(on_a_gpu["unchanged"], 2)] == [0] * 20


def test_a_tenth_more_in_one_real_gpu_kernel_is_found_and_laid_to_its_grid(on_a_gpu):
    for comparison in (compare(*pair) for pair in product(on_a_gpu["unchanged"], on_a_gpu["planted"])):
        assert (comparison.exit_code, slower(comparison)) == (1, {"deposit"})
        (cause,) = comparison.causes
        assert cause.place.kernel == "deposit" and cause.grew_with_its_grid and "suspect" not in text_of(cause)
        # The host sleeps while the GPU works, so its waits for a processor excuse nothing.
        assert comparison.findings[0].ratio == pytest.approx(1.05, abs=0.03)
