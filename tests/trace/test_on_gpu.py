import sys

import pytest
from binaries import DATA, build, line_of

pytestmark = pytest.mark.gpu
SOURCE = DATA / "cuda_program.cu"


def test_kernels_allocations_fences_and_failures_are_recorded(atomics, tmp_path):
    program = build(tmp_path / "app", "nvcc", "-arch=native", "-lineinfo", "-DCAS", SOURCE)
    cases = atomics("trace", "--format", "json", program, "pool", 7).cases()
    assert [cases[f"kernel {name}"]["count"] for name in ("fill", "scale", "smooth", "count")] == [7] * 4
    assert any(
        s["mechanism"] == "cas" and line_of(SOURCE, "the loop") in s["source"] for s in cases["kernel count"]["sites"]
    )
    assert [cases[f"allocation {name}"]["params"]["pool"] for name in ("cudaMalloc", "cudaMallocAsync")] == [
        False,
        True,
    ]
    assert cases["call cudaDeviceSynchronize"]["count"] == 21
    assert cases["allocation synchronising after a pool's free"]["count"] == 7
    assert cases["call cudaIpcGetMemHandle"]["counters"]["failures"] == 7
    assert not cases["program"]["warnings"]


def test_a_kernel_that_is_compiled_at_run_time_is_read(atomics):
    script = (
        "import cupy; x = cupy.zeros(1, 'i4')\n"
        "cupy.RawKernel('extern \"C\" __global__ void jit(int* x) { atomicAdd(x, *x + 1); }', 'jit')((1,), (1,), (x,))"
    )
    case = atomics("trace", "--format", "json", sys.executable, "-c", script).cases()["kernel jit"]
    assert (case["count"], case["mechanism"]) == (1, "native")
