import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from builders import run_of, timed

from atomics.errors import UserError
from atomics.store.locate import load_run
from atomics.store.saving import Destination

KILLED_WHILE_WRITING = """
import os, pathlib, signal, sys
from atomics.model import Case, Measurement, Run
from atomics.store.saving import Destination
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
Destination(pathlib.Path(sys.argv[1])).save(Run([Measurement(Case("a", "a"))]))
"""


def test_runs_are_numbered_and_labelled(tmp_path):
    results = tmp_path / "new" / "results"
    for label in (None, "v1.2"):
        destination = Destination(results, label, None)
        destination.check()
        destination.save(run_of(timed()))
    assert sorted(path.name for path in results.iterdir()) == ["0001_run.json", "0002_v1.2.json"]
    assert load_run("v1.2", results).label == "v1.2"


def test_savers_at_once_all_survive_with_their_own_numbers(tmp_path):
    savers = 12
    start = Barrier(savers)

    def save(index):
        start.wait()
        return Destination(tmp_path, f"rank{index % 3}", None).save(run_of(timed(f"case{index}")))

    with ThreadPoolExecutor(savers) as pool:
        paths = list(pool.map(save, range(savers)))
    assert len({path.name[:4] for path in paths}) == savers
    assert sorted(tmp_path.iterdir()) == sorted(paths)
    ids = [load_run(str(path), tmp_path).measurements[0].case.id for path in paths]
    assert ids == [f"case{index}" for index in range(savers)]


def test_a_kill_publishes_nothing_and_blocks_no_later_save(tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert not list(tmp_path.glob("*.json"))
    path = Destination(tmp_path, None, None).save(run_of(timed()))
    assert load_run("latest", tmp_path).name == str(path)


@pytest.mark.parametrize("out", [None, "run.json"])
def test_a_full_disk_leaves_nothing_behind(tmp_path, monkeypatch, out):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left"):
        Destination(tmp_path, None, out and tmp_path / out).save(run_of(timed()))
    assert not list(tmp_path.iterdir())


def test_out_is_never_overwritten_even_if_it_appears_late(tmp_path):
    out = tmp_path / "run.json"
    destination = Destination(tmp_path / "unused", None, out)
    destination.check()
    assert destination.save(run_of(timed("first"))) == out
    elsewhere = destination.save(run_of(timed("second")))
    assert [load_run(str(path), tmp_path).measurements[0].case.id for path in (out, elsewhere)] == ["first", "second"]
    assert sorted(tmp_path.iterdir()) == [elsewhere, out]
    with pytest.raises(UserError, match=r"--out .* already exists"):
        destination.check()


@pytest.mark.parametrize("label", ["", "../up", "a/b", "two words", "latest", "12", ".hidden", "x" * 300, "a\n"])
def test_a_bad_label_is_refused(tmp_path, label):
    with pytest.raises(UserError, match="--save"):
        Destination(tmp_path, label, None).check()


@pytest.mark.parametrize("folder", ["file", "file/below"])
def test_a_folder_that_cannot_be_written_is_refused(tmp_path, folder):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="--results"):
        Destination(tmp_path / folder, None, None).check()
