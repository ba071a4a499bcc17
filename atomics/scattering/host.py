"""`scatter_add` on NumPy arrays: each thread sums into a copy of its own."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from atomics.backends.cpu.compiler import load_kernel
from atomics.scattering import check_range

COMPILED = {np.dtype(name): name for name in ("int32", "int64", "float32", "float64", "complex128")}
COMPILED |= {np.dtype("uint32"): "int32", np.dtype("uint64"): "int64"}
LEAST_COMPILED = 1 << 12  # values; below that NumPy's own call is quicker
LEAST_FOR_A_THREAD = 1 << 17
UPDATES_PER_COPY = 4  # of each slot, to pay for clearing and merging it
MOST_SLOTS_IN_LANES = 256  # among more, neighbouring updates seldom meet
GAP_BYTES = 4096  # between two threads' copies, which prefetchers must not reach across


def lanes_for(slots: int) -> int:
    return 4 if slots <= MOST_SLOTS_IN_LANES else 1


def on_numpy(out: Any, index: Any, values: Any, check: bool) -> None:
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if isinstance(index, tuple) or out.ndim != 1 or out.dtype not in COMPILED or not _is_whole(out):
        return np.add.at(out, index, values)
    indices, items = np.asarray(index), np.asarray(values)
    # NumPy adds in the wider type and rounds each result, which only it does exactly.
    is_exact = np.result_type(out.dtype, values if type(values) in (int, float) else items.dtype) == out.dtype
    if indices.dtype.kind not in "iu":
        return np.add.at(out, index, values)
    if indices.size < LEAST_COMPILED or indices.dtype == np.uint64 or not is_exact:
        # NumPy 2.4 reads beyond values that have fewer dimensions than the indices.
        return np.add.at(out, indices, np.broadcast_to(items, indices.shape) if items.ndim else values)
    items = np.broadcast_to(np.asarray(values, out.dtype), indices.shape).reshape(-1)
    indices = indices.astype(np.int32 if indices.dtype == np.int32 else np.int64, copy=False).reshape(-1)
    if check:
        check_range(int(indices.min()), int(indices.max()), out.size)
    inputs = (
        each if _is_whole(each) and not np.may_share_memory(each, out) else each.copy() for each in (indices, items)
    )
    return _add(out, *inputs)


def _is_whole(array: Any) -> bool:
    return bool(array.flags.aligned) and array.strides[0] % array.itemsize == 0


def _add(out: Any, indices: Any, values: Any) -> None:
    body, slots, count = _body(COMPILED[out.dtype], indices.dtype.name), out.size, indices.size
    affordable = min(count // LEAST_FOR_A_THREAD, count // (UPDATES_PER_COPY * max(slots, 1)))
    threads, lanes = max(1, min(len(os.sched_getaffinity(0)), affordable)), lanes_for(slots)

    def accumulate(target: Any, stride: int, thread: int) -> None:
        first, last = count * thread // threads, count * (thread + 1) // threads
        job = [target.ctypes.data, stride, lanes, slots]
        for each in (indices, values):
            job += [each.ctypes.data + first * each.strides[0], each.strides[0] // each.itemsize]
        body(thread, last - first, (ctypes.c_int64 * len(job))(*job))

    def summed(thread: int) -> Any:
        copy = np.zeros(slots * lanes + GAP_BYTES // out.itemsize, out.dtype)
        accumulate(copy, lanes, thread)
        return copy[:slots] if lanes == 1 else copy[: slots * lanes].reshape(slots, lanes).sum(1, out.dtype)

    others = [_pool(os.getpid()).submit(summed, thread) for thread in range(1, threads)]
    if lanes == 1:
        accumulate(out, out.strides[0] // out.itemsize, 0)
    else:
        out += summed(0)
    for other in others:
        out += other.result()


@cache
def _body(dtype: str, index: str) -> Any:
    kernel = load_kernel(f"{__package__}.kernels:summing", dtype, index)
    return ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)(kernel.address)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """By process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count())
