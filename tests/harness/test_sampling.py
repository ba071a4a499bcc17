from itertools import cycle

import numpy as np
import pytest

from atomics.backends.cpu.clocks import overlap
from atomics.backends.workload import Workload
from atomics.errors import WrongResult
from atomics.harness import sampling
from atomics.model import Case, Code

CASE = Case("scripted", "scripted")


class Scripted(Workload):
    threads = 2

    def __init__(self, timings, wrong_at=None):
        self.timings, self.wrong_at = cycle(timings), wrong_at
        self.works, self.checks = [], 0

    def run(self, work):
        self.works.append(work)
        seconds, self.overlap = next(self.timings)
        return seconds * work * self.threads

    def verify(self, work):
        self.checks += 1
        if self.checks == self.wrong_at:
            raise WrongResult("lost an update")


@pytest.mark.parametrize("seconds", [1e-9, 3e-7, 1e-4])
def test_work_climbs_in_small_steps_to_the_target(seconds):
    workload = Scripted([(seconds, 1)])
    work = sampling.calibrate(workload)
    assert 0.5 < work * 2 * seconds / workload.target_seconds < 1.5
    assert workload.works[0] == 1
    assert max(np.divide(workload.works[1:], workload.works[:-1])) <= sampling.LARGEST_STEP


def test_a_slow_case_stays_at_the_least_work_and_takes_few_rounds():
    measurement = sampling.measure(CASE, Scripted([(0.5, 1)]), rounds=9)
    assert (measurement.work, measurement.samples[0].rounds) == (1, [0.5] * 3)


def test_every_timing_is_verified():
    workload = Scripted([(1e-6, 1)])
    sampling.measure(CASE, workload, rounds=5, work=100)
    assert workload.checks == len(workload.works) == 6
    with pytest.raises(WrongResult):
        sampling.measure(CASE, Scripted([(1e-6, 1)], wrong_at=6), rounds=5, work=100)


def test_rounds_in_which_threads_did_not_overlap_are_redone():
    (sample,) = sampling.measure(CASE, Scripted([(2e-9, 0.4), (2e-9, 0.1), (3e-8, 0.99)]), 5, work=1000).samples
    assert (sample.rounds, sample.disturbed) == ([3e-8] * 5, False)


def test_a_case_that_never_overlaps_is_marked():
    assert sampling.measure(CASE, Scripted([(2e-9, 0.4)]), 5, work=1000).disturbed


def test_a_round_averages_placements():
    workload = Scripted([(1e-9, None), (2e-9, None)])
    workload.timings_per_round = 4
    assert sampling.measure(CASE, workload, 3, work=1000).samples[0].rounds == [1.5e-9] * 3


@pytest.mark.parametrize(
    ("second_thread", "expected"),
    [([0, 0, 100, 100], 1), ([0, 0, 30, 30], 1), ([0, 100, 200, 100], 0.5), ([0, 0, 100, 25], 0.25)],
    ids=["together", "ended early", "started late", "lost its core"],
)
def test_overlap(second_thread, expected):
    assert overlap(np.array([[0, 0, 100, 100], second_thread]), use_thread_clock=True) == expected


class Hiccups(Scripted):
    """An operation takes 10 ns, and some timings a fixed time more."""

    def __init__(self, delays, overlap_with_delay=1):
        super().__init__([(1e-8, 1)])
        self.delays, self.share = iter(delays), overlap_with_delay

    def run(self, work):
        seconds, delay = super().run(work), next(self.delays, 0)
        self.overlap = seconds / (seconds + delay) if self.share is None else 1
        return seconds + delay


@pytest.mark.parametrize("delay", [0.004, 0.1, 1])
@pytest.mark.parametrize("trial", range(1, 5))
def test_one_slow_trial_does_not_end_calibration(trial, delay):
    assert sampling.calibrate(Hiccups([0] * trial + [delay])) == sampling.calibrate(Hiccups([]))


def test_waiting_for_a_core_in_every_trial_does_not_end_calibration():
    assert sampling.calibrate(Hiccups([0.004] * 99, None)) == sampling.calibrate(Hiccups([]))


def test_rounds_far_shorter_than_planned_are_redone():
    planned = sampling.calibrate(Hiccups([]))
    assert sampling.measure(CASE, Hiccups([0.01] * 4), 5).work == planned
    assert sampling.measure(CASE, Hiccups([]), 5, work=8, may_grow=True).work == planned
    assert sampling.measure(CASE, Hiccups([]), 5, work=8).work == 8  # as `ab` asks, for equal work


def test_gpu_code_that_no_disassembler_reads_is_said_to_be_so():
    workload = Scripted([(1e-7, 1)])
    workload.code = lambda: Code("sass", "unknown", "")
    assert "CUDA 12's" in sampling.measure(CASE, workload, rounds=1).warnings[0]


def test_a_floor_is_also_counted_in_steps_of_the_faster_chain_beside_each_round(monkeypatch):
    monkeypatch.setattr(sampling, "step_seconds", iter([2e-9, 1e-9, 4e-9, 5e-9]).__next__)
    workload = Scripted([(1e-8, 1), (1e-8, 1), (2e-8, 1)])
    workload.has_floor = True
    assert sampling.measure(CASE, workload, 2, work=100).samples[0].steps == 5
    assert sampling.measure(CASE, Scripted([(1e-8, 1)]), 2, work=100).samples[0].steps is None


def test_a_brief_visit_to_contending_threads_warms_up_on_less_work():
    workload = Scripted([(1e-8, 1)])
    workload.in_laps = workload.warms_quickly = True
    sampling.measure(CASE, workload, 2, work=800, in_laps=True)
    assert workload.works == [100, 800, 800]
