from concurrent.futures import ThreadPoolExecutor

import pytest

from atomics.errors import UserError
from atomics.toolchain.cache import cached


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
