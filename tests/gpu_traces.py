"""Constructed traces of programs on a GPU, whose truth is known."""

from dataclasses import replace

import pytest
from traces import (
    cuda_call,
    gpu_kernel,
    traced,
)

from atomics.analysis.causes.wording import text_of
from atomics.analysis.compare import compare
from atomics.model.sites import Site

SYNC, UP = "cudaDeviceSynchronize", "copy to the GPU"
ADD = Site(0, "native", "add", 32, memory="global", source="app.cu:24")
OTHER_ADD = replace(ADD, address=16, source="app.cu:25")
SHARED_ADD = replace(ADD, address=32, memory="shared", scope="block", source="app.cu:22")
LOOP = Site(0, "cas", "add", 32, memory="global", missed=True, source="app.cu:18")
GIGABYTES = 10**9
SPREAD, CROWDED = (6.7e6, 8e4), (3.5e6, 2.07e6)


def program(*rows, context=0.3, waits=None, **more):
    """With an innocent kernel, CUDA's start, and a synchronise that `waits` for as long as the GPU works."""
    rows = (*rows, gpu_kernel("smooth", 0.1, first=13, launched=69))
    on_gpu = sum(row.clock for row in rows if row.scope and row.scope.kind != "call")
    waits = on_gpu - sum(row.covered for row in rows) if waits is None else waits
    start = cuda_call("creating a context", context, line=56, times=1)
    return traced(*rows, start, cuda_call(SYNC, 0.002, covered=waits, line=79), **more)


def only_cause(base, new):
    """It must hold the whole change."""
    comparison = compare(base, new)
    (cause,) = comparison.causes
    assert cause.seconds == pytest.approx(comparison.findings[0].added_seconds, rel=0.05)
    assert text_of(cause)
    return cause
