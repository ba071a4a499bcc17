import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import filelock
import pytest

from atomics.errors import UserError
from atomics.toolchain.cache import cached
from atomics.toolchain.shipped import PACKAGE


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ATOMICS_CACHE", str(tmp_path / "cache"))


def test_concurrent_callers_build_once_for_each_key():
    builds = []
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(lambda key: cached("test", [key], builds.append), "abababab"))
    assert sorted(builds) == sorted(set(folders))
    assert len(builds) == 2


def test_a_failed_build_is_not_used():
    def half(folder):
        (folder / "half").touch()
        raise RuntimeError

    with pytest.raises(RuntimeError):
        cached("test", ["key"], half)
    assert not (cached("test", ["key"], lambda _: None) / "half").exists()


def test_an_unwritable_cache_names_the_remedy(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(UserError, match="ATOMICS_CACHE"):
        cached("test", ["key"], lambda _: None)


@pytest.mark.parametrize("damage", [b"", b"ker", b"\0" * 6, None])
@pytest.mark.parametrize("victim", ["kernel.o", ".complete"])
def test_a_damaged_entry_is_built_again(tmp_path, monkeypatch, victim, damage):
    monkeypatch.setenv("ATOMICS_CACHE", str(tmp_path))

    def entry():
        return cached("kind", ["key"], lambda folder: (folder / "kernel.o").write_bytes(b"kernel"))

    path = entry() / victim
    path.unlink() if damage is None else path.write_bytes(damage)
    assert (entry() / "kernel.o").read_bytes() == b"kernel"


@pytest.mark.parametrize("source", ["codegen/listing.py", "families/atomic/cpu.py"])
def test_the_parser_and_a_kernels_constants_are_in_the_key(tmp_path, source):
    shutil.copytree(PACKAGE, tmp_path / "atomics", ignore=shutil.ignore_patterns("__pycache__"))
    probe = "from atomics.backends.cpu import compiler as c; print(c.cached('k', c._toolchain(), id))"
    variables = os.environ | {"ATOMICS_CACHE": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    before = subprocess.check_output([sys.executable, "-P", "-c", probe], env=variables)
    with (tmp_path / "atomics" / source).open("a") as file:
        file.write("LOCK_COUNT = 8\n")
    assert subprocess.check_output([sys.executable, "-P", "-c", probe], env=variables) != before


def test_a_node_that_the_lock_does_not_reach_leaves_anothers_build_alone(monkeypatch):
    def build_elsewhere_meanwhile(folder):
        (folder / "kernel.o").write_text("first")
        monkeypatch.setattr(platform, "node", lambda: "another")
        monkeypatch.setattr(filelock, "FileLock", lambda _: SimpleNamespace(acquire=nullcontext))
        cached("test", ["key"], lambda other: (other / "kernel.o").write_text("second"))

    assert (cached("test", ["key"], build_elsewhere_meanwhile) / "kernel.o").read_text() == "first"
    monkeypatch.setattr(platform, "node", lambda: "a third")
    assert (cached("test", ["key"], pytest.fail) / "kernel.o").exists()
