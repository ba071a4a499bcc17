"""Each thread sums into a copy of its own. When all have, each adds up its share of the slots."""

from typing import Any

from numba import types

from atomics.backends.cpu.kernels.intrinsics import address_of, element, load_acquire, read_modify_write, thread_body
from atomics.scattering.kernels import accumulation

_fetch_add = read_modify_write("add", "acq_rel")


def scatter(dtype_name: str, sign: int, lanes: int = 1) -> Any:
    dtype = getattr(types, dtype_name)
    accumulate = accumulation(dtype, types.int32)

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        slots, indices, values, wrap, count = element(job[0], 0, dtype), job[1], job[2], job[3], job[6]
        copies, pitch, threads, finished = job[7], job[8], job[9], element(job[4], 0, types.int64)
        mine = element(copies, thread * pitch, dtype)
        for cell in range(count * lanes):
            mine[cell] = 0
        operation, end = thread * work, (thread + 1) * work
        while operation < end:
            position = operation & wrap
            stretch = min(end - operation, wrap + 1 - position)
            where, what = element(indices, position, types.int32), element(values, position, dtype)
            accumulate(address_of(mine), lanes, lanes, count, address_of(where), 1, address_of(what), 1, stretch)
            operation += stretch

        _fetch_add(finished, 1)
        while load_acquire(finished) < threads:
            pass
        first, last = count * thread // threads, count * (thread + 1) // threads
        for other in range(threads):
            theirs = element(copies, other * pitch, dtype)
            for slot in range(first, last):
                for cell in range(slot * lanes, (slot + 1) * lanes):
                    slots[slot] += theirs[cell] if sign > 0 else -theirs[cell]

    return body
