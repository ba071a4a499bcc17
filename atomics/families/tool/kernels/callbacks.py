"""A Kokkos tool's callbacks, called from machine code so that no interpreter is in their time."""

from typing import Any

from numba import types

from atomics.backends.cpu.kernels.intrinsics import call, element, thread_body


def empty_kernels() -> Any:
    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        begin, end, name, device = job[0], job[1], job[2], job[3]
        number, pairs = element(job[4], 0, types.int64), element(job[5], 0, types.int64)
        for _ in range(work):
            if begin:
                call(begin, (name, device, number))
            if end:
                call(end, (number[0],))
            pairs[0] += 1

    return body
