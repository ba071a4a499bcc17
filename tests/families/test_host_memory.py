import mmap
import shutil
from contextlib import closing

import numpy as np
import pytest
from builders import run_of, samples

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.shared_library import build_library, missing_compiler
from atomics.errors import WrongResult
from atomics.harness import sampling
from atomics.model import Case, Measurement
from atomics.report.charts import charts
from atomics.report.views.summary import summary_tables

needs_compiler = pytest.mark.skipif(bool(missing_compiler()), reason="needs a C++ compiler")
SIZE = 0  # its place in the job


def case(op, size, threads=1, backend="cpu"):
    params = {"backend": backend, "op": op, "bytes": size, "threads": threads}
    return Case(f"host_memory[{op}-{size}-{threads}]", "host_memory", params)


def workload(*axes):
    return closing(CpuBackend().prepare(case(*axes)))


@needs_compiler
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("size", "pages"), [(1, 1), (3 * mmap.PAGESIZE + 1, 4)])
@pytest.mark.parametrize("op", ["malloc", "malloc_touch", "first_touch"])
def test_every_operation_verifies(op, size, pages, threads):
    with workload(op, size, threads) as subject:
        assert sampling.measure(case(op, size), subject, rounds=1, work=5).verified
    assert subject.tallies[:, 0].tolist() == [5 if op == "malloc" else 5 * pages] * threads


@needs_compiler
def test_a_null_allocation_is_caught():
    with workload("malloc", 64) as subject, pytest.raises(WrongResult, match="null"):
        subject.job[SIZE] = 1 << 62
        sampling.measure(case("malloc", 64), subject, rounds=1, work=5)


@needs_compiler
def test_each_timing_gets_fresh_pages_and_an_untouched_one_is_caught():
    with workload("first_touch", 2 * mmap.PAGESIZE) as subject:
        for _ in range(2):
            subject.reset(3)
            assert not subject.fresh.any()
            subject.run(3)
            subject.verify(3)
        subject.fresh[-mmap.PAGESIZE] = 0
        with pytest.raises(WrongResult, match="not touched"):
            subject.verify(3)


@needs_compiler
@pytest.mark.skipif(not shutil.which("objdump"), reason="needs objdump")
@pytest.mark.parametrize("op", ["malloc", "malloc_touch"])
def test_the_compiler_kept_malloc_and_free(op):
    listing = build_library("memory.cpp").code(f"memory_{op}", atomic=False).listing
    assert "malloc.plt" in listing and "free.plt" in listing


def test_what_cannot_run_says_why():
    assert "of the host's memory" in CpuBackend().unsupported(case("first_touch", 1 << 40, 4))
    assert "cuda backend" in CpuBackend().unsupported(case("pinned", 64))


def made_up(threads):
    cases = [case(op, 64 << power, n) for n in threads for power in (0, 6, 14) for op in ("malloc", "first_touch")]
    return [Measurement(each, samples=samples(each.params["bytes"] * 1e-9, noise=0)) for each in cases]


def test_the_table_has_a_column_for_each_operation_and_keeps_the_ends_of_a_long_sweep():
    (table,) = summary_tables(made_up([1, 2, 4, 8, 16, 32]))
    assert table.headers == ["size", "threads", "first_touch", "malloc"]
    assert table.rows[0] == ["64 B", "1", "64.0 ns", "64.0 ns"]
    assert [row[:2] for row in table.rows[2:4]] == [["1 MiB", "1"], ["64 B", "32"]]
    assert "6 of 18 rows" in table.notes[-1]


def test_the_chart_has_a_panel_for_each_thread_count():
    ((name, figure),) = charts(run_of(*made_up([1, 2])), None)
    assert name == "host-memory-cpu"
    assert [axes.get_title() for axes in figure.axes] == ["1 thread", "2 threads"]
    assert figure.axes[0].get_ylabel() == "time per block"


@pytest.mark.gpu
@pytest.mark.parametrize("size", [4096, 4 << 20])
def test_pinned_memory_verifies(cuda, size):
    pinned = case("pinned", size, backend="cuda")
    assert cuda.unsupported(pinned) is None
    with closing(cuda.prepare(pinned)) as subject:
        assert sampling.measure(pinned, subject, rounds=2, work=2).verified


@pytest.mark.gpu
def test_pageable_memory_is_caught(cuda):
    pinned, pageable = case("pinned", 4096, backend="cuda"), np.zeros(4096, np.uint8)
    with closing(cuda.prepare(pinned)) as subject, pytest.raises(WrongResult, match="not pinned"):
        subject.allocate, subject.free = lambda: pageable.ctypes.data, lambda _: None
        sampling.measure(pinned, subject, rounds=1, work=2)
