from contextlib import closing

import numpy as np
import pytest

from atomics.errors import WrongResult
from atomics.families.atomic import narrow
from atomics.harness import sampling
from atomics.model import Case
from atomics.model.dtypes import TIMED_DTYPES

pytestmark = pytest.mark.gpu


def measured(cuda, family, **params):
    case = Case("a", family, {"backend": "cuda", **params})
    if reason := cuda.unsupported(case):
        pytest.skip(reason)
    with closing(cuda.prepare(case)) as workload:
        return sampling.measure(case, workload, rounds=2)


@pytest.mark.parametrize("strategy", ["native", "cas", "lock"])
@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64", "complex128"])
@pytest.mark.parametrize(("threads", "slots"), [(33, 1), (1000, 77)])
def test_verified_with_partial_warps(cuda, strategy, dtype, threads, slots):
    measurement = measured(cuda, "atomic", strategy=strategy, dtype=dtype, threads=threads, slots=slots)
    assert (measurement.mechanism, measurement.counters["threads_in_flight"]) == (strategy, threads)


@pytest.mark.parametrize("strategy", ["native", "cas", "lock"])
@pytest.mark.parametrize(
    "more",
    [
        {"dtype": "int32", "op": "sub", "result": "used", "order": "seq_cst", "scope": "system"},
        {"dtype": "int64", "op": "min", "result": "used", "memory": "shared", "scope": "block"},
        {"dtype": "int32", "op": "max", "indices": "skewed"},
        {"dtype": "int32", "op": "increment", "memory": "shared"},
        {"dtype": "float32", "op": "exchange", "memory": "shared"},
        {"dtype": "complex128", "op": "exchange"},
    ],
)
def test_other_operations_and_memories(cuda, strategy, more):
    assert measured(cuda, "atomic", strategy=strategy, threads=1000, slots=77, **more).verified


@pytest.mark.parametrize("variant", ["native", "cas"])
def test_the_pair_counter(cuda, variant):
    assert measured(cuda, "reserve", variant=variant, threads=1000, between=9).mechanism == variant


@pytest.mark.parametrize("strategy", ["aggregated", "privatized"])
@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
@pytest.mark.parametrize(("op", "threads", "slots"), [("sub", 33, 1), ("add", 1001, 777), ("add", 32768, 100_000)])
def test_the_remedies(cuda, strategy, dtype, op, threads, slots):
    measurement = measured(
        cuda, "atomic", strategy=strategy, dtype=dtype, op=op, threads=threads, slots=slots, indices="skewed"
    )
    assert 0 < measurement.counters["limit_seconds"] < measurement.seconds


@pytest.mark.parametrize("dtype", ["int32", "float16", "float16x2"])
def test_a_non_atomic_add_is_caught(cuda, dtype):
    with pytest.raises(WrongResult):
        measured(cuda, "atomic", strategy="plain", dtype=dtype, threads=4096, slots=32)


def test_a_wrong_result_after_right_ones_is_caught(cuda):
    case = Case("a", "atomic", {"strategy": "native", "dtype": "int32", "threads": 256, "slots": 5000})
    workload = cuda.prepare(case)
    sampling.measure(case, workload, rounds=1, work=8)
    workload.slots[-1:].data.memset(0xFF, 4)
    cuda.device.stream.synchronize()
    with pytest.raises(WrongResult, match="slot 4999"):
        workload.verify(8)


def test_a_kernel_is_timed_after_other_code_has_changed_the_stream(cuda):
    import cupy

    job = {"strategy": "native", "dtype": "int32", "threads": 4096, "slots": 1}
    own = cuda.device.stream
    with cupy.cuda.Stream(non_blocking=True):
        pass
    assert measured(cuda, "atomic", **job).verified
    assert cupy.cuda.get_current_stream() == own


def test_the_pools_threshold_is_restored(cuda):
    from cupy.cuda import runtime

    setting = runtime.deviceGetMemPool(cuda.device.number), runtime.cudaMemPoolAttrReleaseThreshold
    runtime.memPoolSetAttribute(*setting, 12345)
    assert measured(cuda, "alloc", allocator="async", bytes=4096, synchronize="yes", threshold="max").verified
    assert runtime.memPoolGetAttribute(*setting) == 12345
    runtime.memPoolSetAttribute(*setting, 0)


def test_a_size_that_does_not_fit_is_skipped(cuda):
    assert "does not fit" in cuda.unsupported(Case("a", "alloc", {"allocator": "sync", "bytes": 1 << 40}))


def test_a_device_that_is_not_there_is_refused(atomics):
    assert atomics("run", "--device", 99).is_refusal("--device 99")


def test_hidden_gpus_leave_the_cpu_cases(atomics):
    cases = atomics("list", "--format", "json", CUDA_VISIBLE_DEVICES="").cases().values()
    assert {case["params"]["backend"] for case in cases if case["status"] == "ok"} == {"cpu"}


@pytest.mark.parametrize("strategy", ["native", "cas", "lock"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float16x2", "bfloat16x2"])
def test_narrow_floats_are_exact_far_beyond_their_range(cuda, strategy, dtype):
    import cupy

    case = Case("a", "atomic", {"backend": "cuda", "strategy": strategy, "dtype": dtype, "threads": 33, "slots": 3})
    if reason := cuda.unsupported(case):
        pytest.skip(reason)
    workload = cuda.prepare(case)
    one = narrow.as_bits(np.ones(1, int), TIMED_DTYPES[dtype])
    workload._streams = workload._streams[0], cupy.asarray(one.repeat(workload.scatter.period))
    workload.reset(512)
    workload.run(512)
    sums = np.bincount(workload.scatter.index_stream()[: 33 * 512])
    narrow.check(workload.slots.get(), sums, int(workload._tallies.get().sum()), TIMED_DTYPES[dtype])
    assert measured(cuda, "atomic", strategy=strategy, dtype=dtype, threads=1000, slots=77).verified


@pytest.mark.parametrize("allocator", ["managed", "managed_pool", "pinned_pool"])
@pytest.mark.parametrize("touch", ["no", "yes"])
def test_memory_that_the_host_shares(cuda, allocator, touch):
    assert measured(cuda, "alloc", allocator=allocator, bytes=40_000, touch=touch).verified
