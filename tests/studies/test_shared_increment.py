from contextlib import closing

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from atomics.backends.cpu import CpuBackend
from atomics.errors import WrongResult
from atomics.harness import sampling
from atomics.model import Case, Finding, Measurement
from atomics.model.study import Pair
from atomics.studies import find_study

VARIANTS = ["native", "cas"]
STUDY = find_study("shared-increment")


@pytest.fixture
def spgemm():
    return pytest.importorskip("atomics.backends.cuda.spgemm", reason="compiling CUDA needs CuPy")


def measured(backend, family, work=None, **params):
    case = Case("a", family, params)
    with closing(backend.prepare(case)) as workload:
        return sampling.measure(case, workload, rounds=1, work=work)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_cpu_counter_is_verified_and_classified(variant):
    with closing(CpuBackend().prepare(case := Case("a", "counter", {"variant": variant, "threads": 2}))) as workload:
        assert sampling.measure(case, workload, rounds=1, work=5000).mechanism == variant
        workload.counter[0] -= 1
        with pytest.raises(WrongResult, match="9999 after 10000"):
            workload.verify(5000)


@pytest.mark.parametrize("architecture", [75, 80, 90])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_mechanism_is_the_increments(spgemm, variant, architecture):
    from atomics.studies.shared_increment.cuda import compile_counter

    binary = spgemm.compile_spgemm(variant, architecture)
    assert binary.code("multiply").mechanism == "cas"  # the whole kernel's, because it claims slots
    assert spgemm.increment_code(binary).mechanism == variant
    assert compile_counter(variant, architecture).code("count").mechanism == variant


def test_claiming_a_slot_is_not_taken_for_an_increment(spgemm):
    assert spgemm.increment_code(spgemm.compile_spgemm("plain", 90)).mechanism == "unknown"


def test_every_row_that_can_overflow_has_a_table_twice_its_length(spgemm):
    starts = spgemm.global_table_starts(np.array([1, 511, 512, 513, 4096], np.int32))
    assert np.diff(starts).tolist() == [0, 0, 1024, 2048, 8192]


def test_the_evidence_names_the_increment_and_the_unchanged_add(spgemm):
    codes = [spgemm.increment_code(spgemm.compile_spgemm(variant, 90)) for variant in VARIANTS]
    sides = [Measurement(Case("a", "spgemm"), code=code) for code in codes]
    increment, control = STUDY.evidence(Pair(*sides, Finding("a", "slower", 2.0)))
    assert "ATOMS.POPC.INC" in increment
    assert control.endswith("ATOMS.CAST.SPIN.64 in both")


@pytest.mark.parametrize(("verdict", "words"), [("slower", "makes the whole"), ("same", "not shown to be slower")])
def test_the_advice_follows_the_verdict(verdict, words):
    side = Measurement(Case("a", "spgemm"))
    assert words in STUDY.advice([Pair(side, side, Finding("a", verdict, 1.04))])[0]


@pytest.mark.gpu
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("threads", [33, 1024])
def test_the_gpu_counter_is_verified(cuda, variant, threads):
    assert measured(cuda, "counter", work=3, variant=variant, threads=threads).mechanism == variant


@pytest.fixture
def ragged_matrix(tmp_path, monkeypatch):
    """Its product's rows run from one entry, through half the shared table, to more than all of it."""
    random, size = np.random.default_rng(0), 2400
    rows = [0, *np.repeat(np.arange(1, 120), np.arange(1, 120)), *range(120, size)]
    columns = [size - 1, *random.integers(0, size, len(rows) - 1)]
    wide = scipy.sparse.random_array((size, size), density=0.01, random_state=0).tolil()
    wide[:120] = wide[-1:] = 0
    matrix = scipy.sparse.coo_array((random.uniform(-1, 1, len(rows)), (rows, columns)), (size, size)) + wide
    scipy.io.mmwrite(tmp_path / "m.mtx", matrix)
    monkeypatch.setenv("ATOMICS_MATRIX", str(tmp_path / "m.mtx"))


@pytest.mark.usefixtures("ragged_matrix")
def test_the_ragged_matrix_reaches_past_the_shared_table(spgemm):
    lengths = np.diff(spgemm.product_of("file").array("expected_starts"))
    assert lengths.min() == 1
    assert lengths.max() > spgemm.SLOTS


@pytest.mark.gpu
@pytest.mark.usefixtures("ragged_matrix")
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_product_is_scipys_and_a_wrong_one_is_caught(cuda, variant):
    workload = cuda.prepare(case := Case("a", "spgemm", {"variant": variant, "matrix": "file"}))
    measurement = sampling.measure(case, workload, rounds=2)
    assert measurement.mechanism == variant
    assert 0 < measurement.counters["rows_past_half_full"] < measurement.counters["rows"]
    workload.values[-1:].data.memset_async(0x40, 8, cuda.device.stream)
    with pytest.raises(WrongResult, match=r"^1 of .* scipy"):
        workload.verify(1)


@pytest.mark.gpu
@pytest.mark.usefixtures("ragged_matrix")
def test_lost_increments_are_caught(cuda):
    with pytest.raises(WrongResult, match="counter reads"):
        measured(cuda, "counter", work=3, variant="plain", threads=256)
    with pytest.raises(WrongResult, match="fill counter"):
        measured(cuda, "spgemm", variant="plain", matrix="file")
