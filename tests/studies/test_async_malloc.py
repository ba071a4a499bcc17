from contextlib import ExitStack, closing

import pytest

from atomics.harness import sampling
from atomics.harness.checkup import checkup
from atomics.model import Case, Finding, Measurement
from atomics.model.study import Pair
from atomics.studies import find_study

STUDY = find_study("async-malloc")
REFUSED = "CUDA IPC failed for cudaMallocAsync memory: cudaIpcGetMemHandle returned cudaErrorInvalidValue (1)"
SANDBOXED = "CUDA IPC failed for cudaMalloc memory: cudaIpcGetMemHandle returned cudaErrorNotSupported (801)"


def pair(fixed, size, verdict, ratio, plain_failure=None, pool_failure=REFUSED):
    def side(variant):
        pooled = variant != "off" and size >= 40_000
        failure = pool_failure if pooled else plain_failure
        case = Case("a", "kokkos_malloc", {"variant": variant, "bytes": size})
        counters = {"pooled": int(pooled), "ipc_shared": int(not failure)}
        return Measurement(case, counters=counters, warnings=[failure] if failure else [])

    return Pair(side(fixed), side("on"), Finding("a", verdict, ratio))


def test_the_advice_says_what_is_faster_where_and_what_mpi_can_use():
    pairs = [
        pair("off", 39_999, "same", 1.0),
        pair("off", 40_000, "slower", 20.0),
        pair("off", 1 << 20, "faster", 0.5),
        pair("retained", 1 << 20, "inconclusive", 1.1),
    ]
    advice = STUDY.advice(pairs)
    assert advice[:2] == [
        "Turning the option off is faster here at 40,000 B (20.0x).",
        "Turning the option off is slower here at 1 MiB (2.0x).",
    ]
    assert advice[2].endswith("is undecided here at 1 MiB.")
    assert "cannot use" in advice[-2]
    assert "does not cure" in advice[-1]
    assert STUDY.evidence(pairs[1]) == [REFUSED, "with variant off, a second process read and wrote the memory"]


def test_the_pool_is_blamed_only_when_it_alone_fails():
    assert "cannot say" in STUDY.advice([pair("off", 40_000, "same", 1.0, plain_failure=SANDBOXED)])[-1]
    assert "does not stop" in STUDY.advice([pair("off", 40_000, "same", 1.0, pool_failure=None)])[-1]
    assert "not tried" in STUDY.advice([])[-1]


def test_a_second_process_that_cannot_open_a_handle_says_why(monkeypatch):
    ipc = pytest.importorskip("atomics.backends.cuda.ipc", reason="needs CuPy")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    [(failure, code)] = ipc.ask_peer(0, [bytes(64)])
    assert ("libcuda" in failure) if code is None else (f"({code})" in failure)


@pytest.mark.parametrize(
    ("variant", "size", "expected"),
    [
        ("off", 40_000, "malloc free"),
        ("on", 39_999, "malloc free"),
        ("on", 40_000, "mallocAsync deviceSynchronize deviceSynchronize freeAsync deviceSynchronize"),
        ("retained", 40_000, "mallocAsync deviceSynchronize deviceSynchronize freeAsync deviceSynchronize"),
    ],
)
@pytest.mark.gpu
def test_the_calls_are_kokkos_and_only_a_raised_threshold_keeps_memory(cuda, monkeypatch, variant, size, expected):
    from unittest.mock import Mock

    from cupy.cuda import runtime

    from atomics.studies.async_malloc import kokkos_allocator

    pool = runtime.deviceGetMemPool(cuda.device.number)
    monkeypatch.setattr(kokkos_allocator, "runtime", spy := Mock(wraps=runtime))
    spy.cudaMemPoolAttrReleaseThreshold = runtime.cudaMemPoolAttrReleaseThreshold
    with ExitStack() as undo:
        allocator = kokkos_allocator.KokkosAllocator(cuda.device, variant, size, undo)
        spy.reset_mock()
        allocator.free(allocator.allocate())
        assert [call[0] for call in spy.method_calls] == expected.split()
        kept = runtime.memPoolGetAttribute(pool, runtime.cudaMemPoolAttrReservedMemCurrent)
    assert (kept > 0) == (variant == "retained")
    assert runtime.memPoolGetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold) == 0


@pytest.mark.gpu
@pytest.mark.parametrize("variant", ["off", "on", "retained"])
def test_a_case_is_verified_and_carries_its_hand_over(cuda, variant):
    case = Case("a", "kokkos_malloc", {"variant": variant, "bytes": 40_000, "neighbours": "yes"})
    with closing(cuda.prepare(case)) as workload:
        measurement = sampling.measure(case, workload, rounds=1, work=4)
    counters = measurement.counters
    assert counters["pooled"] == (variant != "off")
    assert counters["ipc_shared"] or f"({counters['ipc_error']})" in measurement.warnings[0]


@pytest.mark.gpu
def test_the_doctor_reports_both_allocators(cuda):
    [check] = [check for check in checkup(None) if check.subject == "cuda ipc"]
    cuda.device.stream.use()  # the doctor's own device made another stream current
    assert "cudaMalloc memory" in check.detail
    assert "cudaMallocAsync memory" in check.detail
