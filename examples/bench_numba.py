import numpy as np
import pytest

from atomics import NumbaKernel, fetch_add


def histogram(thread, work, bins):
    for i in range(work):
        fetch_add(bins, (thread + 7 * i) % bins.size, 1)


@pytest.mark.parametrize("threads", [1, 2])
def test_histogram(measure, threads):
    def check(work, bins):
        return bins.sum() == threads * work

    measure(NumbaKernel(histogram, np.zeros(64, np.int64), threads=threads, check=check))
