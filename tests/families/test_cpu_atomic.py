import os
import platform
from contextlib import closing

import numpy as np
import pytest

from atomics.backends.cpu import CpuBackend
from atomics.errors import WrongResult
from atomics.families.atomic.cpu import CpuAtomic
from atomics.families.atomic.scatter import Scatter
from atomics.harness import sampling
from atomics.machine.cpu import allowed_cores
from atomics.model import Case

DTYPES = ["int32", "int64", "float32", "float64", "complex128"]


def workload(strategy, dtype, threads=2, slots=3, **more):
    return closing(CpuAtomic(CpuBackend(), dict(strategy=strategy, dtype=dtype, threads=threads, slots=slots, **more)))


@pytest.mark.parametrize(
    ("strategy", "dtype"),
    [(s, d) for s in ("native", "cas", "lock") for d in DTYPES if (s, d) != ("native", "complex128")],
)
def test_verified_and_classified(strategy, dtype):
    with workload(strategy, dtype) as subject:
        measurement = sampling.measure(Case("a", "atomic"), subject, rounds=1, work=5000)
        assert subject.slots.real.sum() > 10_000
    float_add = strategy == "native" and dtype.startswith("float")
    if not float_add or platform.machine() == "x86_64":
        assert measurement.mechanism == ("cas" if float_add else strategy)
    assert os.sched_getaffinity(0) == set(allowed_cores())


@pytest.mark.skipif(len(allowed_cores()) < 2, reason="updates are lost only when threads run at once")
def test_a_non_atomic_add_is_caught():
    with workload("plain", "int64", slots=1) as subject, pytest.raises(WrongResult, match="slots are wrong"):
        assert subject.code().mechanism == "plain"
        for _ in range(200):  # even a busy machine lets the threads meet in one of these
            sampling.measure(Case("a", "atomic"), subject, rounds=1, work=1 << 21)


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_lost_update_is_caught_past_the_streams_period(dtype):
    scatter, operations = Scatter("native", dtype, 1, 1), (1 << 25) + 77
    one_short = scatter.expected(operations) - scatter.value_stream()[0]
    with pytest.raises(WrongResult):
        scatter.check(one_short, operations)


@pytest.mark.parametrize(
    ("strategy", "dtype", "more"),
    [
        ("native", "int32", {"op": "sub", "order": "seq_cst"}),
        ("native", "int64", {"op": "increment", "result": "used"}),
        ("native", "float32", {"op": "exchange"}),
        ("native", "int32", {"indices": "own", "layout": "padded"}),
        ("cas", "float64", {"op": "min", "result": "used", "order": "acq_rel"}),
        ("cas", "int32", {"op": "max", "indices": "skewed"}),
        ("lock", "complex128", {"op": "exchange"}),
    ],
)
def test_other_operations_and_layouts(strategy, dtype, more):
    with workload(strategy, dtype, **more) as subject:
        assert sampling.measure(Case("a", "atomic"), subject, rounds=1, work=5000).mechanism == strategy
        assert (subject.slots.strides[0] >= 128) == ("layout" in more)


@pytest.mark.parametrize(("dtype", "op"), [("int32", "add"), ("float32", "sub"), ("complex128", "add")])
def test_privatized_copies_are_merged(dtype, op):
    with workload("privatized", dtype, threads=min(2, len(allowed_cores())), slots=77, op=op) as subject:
        sampling.measure(Case("a", "atomic"), subject, rounds=2, work=5001)
        assert np.array_equal(subject.slots, subject.scatter.expected(5001 * subject.threads))


def test_more_threads_than_cores_runs_with_a_warning():
    with workload("lock", "int32", threads=len(allowed_cores()) + 1) as subject:
        measurement = sampling.measure(Case("a", "atomic"), subject, rounds=1, work=2000)
    assert "more threads than" in measurement.warnings[0]
