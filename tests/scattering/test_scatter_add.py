"""`scatter_add` against `numpy.add.at`, on every kind of array that is installed. The sums are exact in any order."""

import subprocess
import sys
import threading
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from binaries import DATA, build

from atomics import scatter_add
from atomics.scattering import HEADER
from atomics.scattering.launcher import C_TYPES, compile_kernels
from atomics.scattering.plan import plan_for

gpu = pytest.mark.gpu


@pytest.fixture(params=["numpy", "torch cpu", pytest.param("cupy", marks=gpu), pytest.param("torch cuda", marks=gpu)])
def place(request):
    """Puts a NumPy array there."""
    name, _, device = request.param.partition(" ")
    library = pytest.importorskip(name)
    return (lambda array: library.tensor(array, device=device)) if device else library.array


def fetched(array):
    return array.get() if hasattr(array, "get") else array.cpu().numpy() if hasattr(array, "cpu") else array


def inputs(count, slots, dtype, index_type="int64", skewed=False):
    generator = np.random.default_rng(count + slots)
    index = generator.integers(-slots, slots, count)
    index = np.where(generator.random(count) < 0.9, index % 3 * (slots // 3), index) if skewed else index
    values = generator.integers(-3, 4, count) * (1 + 2j if "complex" in dtype else 1)
    return np.arange(slots).astype(dtype), index.astype(index_type), values.astype(dtype)


def agrees(place, out, index, values, views=(np.s_[:],) * 3):
    placed = [place(each) for each in (out, index, values)]
    expected = out.copy()
    np.add.at(expected[views[0]], index[views[1]], values[views[2]])
    scatter_add(*(each[view] for each, view in zip(placed, views, strict=True)))
    return np.array_equal(fetched(placed[0]), expected)


@pytest.mark.parametrize(("dtype", "index_type"), [("int32", "int32"), ("float64", "int64"), ("float32", "int32")])
def test_any_length_and_number_of_slots(place, dtype, index_type):
    for count, slots in product((0, 1, 3, 4099, 300_001), (1, 5, 257, 1024, 20_000, 100_000)):
        assert agrees(place, *inputs(count, slots, dtype, index_type, skewed=slots % 2 == 0)), (count, slots)


@gpu
@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_each_use_of_shared_memory(dtype):
    import cupy

    for slots in (1000, 20_000, 40_001, 60_001, 200_000, 1 << 20):
        assert agrees(cupy.array, *inputs(14_000_003, slots, dtype, "int32")), slots


@pytest.mark.parametrize("slots", [60, 6000])
def test_any_alignment_and_stride(place, slots):
    out, index, values = inputs(600_000, slots, "float64", "int32")
    views = [
        (np.s_[:], np.s_[1:], np.s_[1:]),
        (np.s_[:], np.s_[:-3], np.s_[3:]),
        (np.s_[1::2], np.s_[::3], np.s_[1::3]),
    ]
    views += [(np.s_[::-1], np.s_[::-1], np.s_[::-1])] * (place.__name__ != "<lambda>")  # torch has no negative strides
    for each in views:
        assert agrees(place, out, index // 2, values, each), each


@pytest.mark.parametrize(("dtype", "index_type"), [("int64", "int16"), ("complex128", "int64"), ("float16", "int64")])
def test_other_types(place, dtype, index_type):
    assert agrees(place, *inputs(9000, 700, dtype, index_type))


def test_scalars_lists_shapes_and_rows(place):
    out, index, values = inputs(12_000, 50, "float64")
    table = np.zeros((50, 3))
    for target, where, what in [
        (out, index, 0.1 if place is np.array else 2),
        (out, [1, 1, -1], [1.0, 2.0, 4.0]),
        (out, index.reshape(-1, 4), values[:4]),
        (out, index[:40].reshape(-1, 4), values[:4]),
        (out, out > 20, 1),
        (table, index[:4000], values.reshape(-1, 3)),
        (table, (index, index % 3), values),
    ]:
        expected, placed = target.copy(), place(target)
        np.add.at(expected, where, np.broadcast_to(what, expected[where].shape))
        scatter_add(placed, where, what)
        assert np.allclose(fetched(placed), expected, rtol=1e-12, atol=0)


def test_values_that_are_the_output_are_read_first(place):
    out, index, _ = inputs(50_000, 50_000, "int64")
    expected, placed = out.copy(), place(out)
    np.add.at(expected, index, out)
    scatter_add(placed, place(index), placed)
    assert np.array_equal(fetched(placed), expected)


@pytest.mark.parametrize("bad", [40, -41, 1 << 32])
def test_an_index_out_of_range_raises_before_anything_is_written(place, bad):
    out, index, values = inputs(10_000, 40, "int32")
    index[-1], placed = bad, place(out)
    with pytest.raises(IndexError, match=str(bad)):
        scatter_add(placed, place(index), place(values))
    assert np.array_equal(fetched(placed), out)
    scatter_add(placed, place(index), place(values), check=False)
    np.add.at(out, index[:-1], values[:-1])
    assert np.array_equal(fetched(placed), out)


def test_what_is_no_array_is_refused():
    with pytest.raises(TypeError, match="not list"):
        scatter_add([0], [0], [1])


@gpu
def test_it_runs_on_the_callers_stream_and_in_any_thread():
    import cupy
    import torch

    out, index, values = cupy.zeros(4, "i4"), cupy.zeros(999, "i4"), cupy.ones(999, "i4")
    tensors = [torch.as_tensor(each, device="cuda") for each in (out, index, values)]
    cupy.cuda.Device().synchronize()
    thread = threading.Thread(target=scatter_add, args=(out, index, values), kwargs={"check": False})
    thread.start(), thread.join()
    with cupy.cuda.Stream(non_blocking=True) as stream:  # what a stream captures runs only when its graph does
        stream.begin_capture()
        scatter_add(out, index, values, check=False)
        graph = stream.end_capture()
    with torch.cuda.graph(other := torch.cuda.CUDAGraph()):
        scatter_add(*tensors, check=False)
    totals = []
    for replay in (int, graph.launch, other.replay):
        replay()
        cupy.cuda.Device().synchronize()
        totals.append(int(out[0]))
    assert totals == [999, 2 * 999, 3 * 999]


def test_the_kernels_compile_for_every_type():
    assert all(compile_kernels("sm_80", dtype, "int64").stat().st_size for dtype in C_TYPES)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("header")
    Path(folder, HEADER.name).write_bytes(HEADER.read_bytes())
    return build(folder / "user", "nvcc", "-arch=sm_90", "-Werror=all-warnings", "-I.", DATA / "header_user.cu")


def test_the_header_stands_alone_and_plans_as_python_does(program):
    jobs = [*product((1, 5000, 1 << 20, 1 << 24, 1 << 33), (1, 999, 20_000, 50_000, 1 << 18, 1 << 30), (4, 8))]
    jobs = [(*job, *gpu) for job in jobs for gpu in ((132, 227 << 10), (40, 64 << 10))]
    asked = "".join(" ".join(map(str, job)) + "\n" for job in jobs)
    answers = subprocess.run([program, "plan"], input=asked, capture_output=True, text=True, check=True).stdout
    assert [tuple(map(int, line.split())) for line in answers.splitlines()] == [plan_for(*job) for job in jobs]


@gpu
def test_the_header_adds(program):
    assert subprocess.run([program], check=False).returncode == 0


def test_a_process_that_links_the_cached_loop_gets_the_same_sums():
    code = "import atomics, numpy as n; o = n.zeros(3); atomics.scatter_add(o, n.arange(9000) % 3, 1.0); print(*o)"
    for _ in range(2):  # the first may compile it, and so import Numba
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "3000.0 3000.0 3000.0\n"
