"""Each thread sums into a copy of its own. When all have, each adds up its share of the slots."""

from typing import Any

from numba import types

from atomics.backends.cpu.kernels.intrinsics import element, load_acquire, read_modify_write, thread_body

_fetch_add = read_modify_write("add", "acq_rel")


def scatter(dtype_name: str, sign: int) -> Any:
    dtype = getattr(types, dtype_name)

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        slots, indices, values, wrap, count = element(job[0], 0, dtype), job[1], job[2], job[3], job[6]
        copies, pitch, threads, finished = job[7], job[8], job[9], element(job[4], 0, types.int64)
        mine = element(copies, thread * pitch, dtype)
        for slot in range(count):
            mine[slot] = 0
        for operation in range(thread * work, (thread + 1) * work):
            position = operation & wrap
            mine[element(indices, position, types.int32)[0]] += element(values, position, dtype)[0]

        _fetch_add(finished, 1)
        while load_acquire(finished) < threads:
            pass
        first, last = count * thread // threads, count * (thread + 1) // threads
        for other in range(threads):
            theirs = element(copies, other * pitch, dtype)
            for slot in range(first, last):
                slots[slot] += theirs[slot] if sign > 0 else -theirs[slot]

    return body
