"""The two ways to increment a counter."""

from typing import Any

from numba import njit, types

from atomics.backends.cpu.kernels.intrinsics import compare_exchange, element, read_modify_write, thread_body


def count(variant: str) -> Any:
    add, swap = read_modify_write("add", "monotonic"), compare_exchange("monotonic")

    def native(counter: Any) -> None:
        add(counter, 1)

    def cas(counter: Any) -> None:
        seen, swapped = counter[0], False
        while not swapped:
            seen, swapped = swap(counter, seen, types.int32(seen + 1))

    increment = njit(inline="always")({"native": native, "cas": cas}[variant])

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        counter = element(job[0], 0, types.int32)
        for _ in range(work):
            increment(counter)

    return body
