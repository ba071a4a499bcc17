"""Which workers exist beside the one that measures."""

import psutil
import pytest

from atomics.errors import UserError
from atomics.machine import cpu, gpu
from atomics.model.protocol import Selection
from atomics.runner.process import Setup
from atomics.runner.recording import Recording

SMALL = ["backend=cpu", "strategy=native", "dtype=int32", "threads=1", "slots=1"]


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(cpu, "allowed_cores", lambda: [0, 1])


def workers():
    living = [each for each in psutil.Process().children() if each.status() != psutil.STATUS_ZOMBIE]
    return {each.pid for each in living if "atomics.harness.worker" in each.cmdline()}


def test_workers_start_together_and_each_serves_one_process():
    with Recording(Setup(Selection(axes=SMALL)), at_once=2) as recording:
        started, case_id = workers(), recording.runnable()[0]
        recording.measure(case_id, 0)
        recording.end_process()
        recording.measure(case_id, 1)
        assert (len(started), len(workers())) == (2, 1)
        assert workers() < started
        assert [sample.process for sample in recording.measurements[case_id].samples] == [0, 1]
    assert not workers()


def test_a_gpu_without_room_for_more_gets_one_worker(monkeypatch):
    monkeypatch.setattr(gpu, "room_for_others", lambda number: 0)
    with Recording(Setup(Selection(axes=SMALL)), at_once=2):
        assert len(workers()) == 1


def test_a_refusal_leaves_no_worker_behind():
    with pytest.raises(UserError, match="colour"), Recording(Setup(Selection(axes=["colour=red"])), at_once=2):
        pass
    assert not workers()
