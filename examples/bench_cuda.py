import numpy as np
import pytest

from atomics import CudaKernel

SOURCE = """
extern "C" __global__ void histogram(int work, int* bins, unsigned count) {
  for (unsigned i = 0; i < work; ++i) atomicAdd(bins + (threadIdx.x * 7 + i) % count, 1);
}
"""


@pytest.mark.parametrize("count", [1, 1024])
def test_histogram(measure, count):
    def check(work, bins, count):
        return bins.sum() == 4096 * work

    measure(CudaKernel(SOURCE, "histogram", np.zeros(count, np.int32), np.uint32(count), threads=4096, check=check))
