"""The host's loop, which the `privatized` bench runs too."""

from typing import Any

from numba import njit, types

from atomics.backends.cpu.kernels.intrinsics import element, thread_body


def accumulation(dtype: Any, index_type: Any) -> Any:
    """Neighbouring updates go to `lanes` interleaved copies, so that one need not wait for the other's store."""

    @njit(inline="always")
    def add(target: Any, stride: int, slots: int, index: int, value: Any) -> None:
        if types.uint64(index) < types.uint64(slots):
            target[index * stride] += value
        elif -slots <= index < 0:
            target[(index + slots) * stride] += value

    @njit(inline="always")
    def accumulate(
        target: int, stride: int, lanes: int, slots: int, indices: int, step: int, values: int, pace: int, count: int
    ) -> None:
        index, value, apart = element(indices, 0, index_type), element(values, 0, dtype), min(lanes - 1, 1)
        for quad in range(count // 4):
            for lane in range(4):
                place = 4 * quad + lane
                add(element(target, lane * apart, dtype), stride, slots, index[place * step], value[place * pace])
        for place in range(count // 4 * 4, count):
            add(element(target, 0, dtype), stride, slots, index[place * step], value[place * pace])

    return accumulate


def summing(dtype_name: str, index_name: str) -> Any:
    accumulate = accumulation(getattr(types, dtype_name), getattr(types, index_name))

    @thread_body
    def body(thread: int, count: int, job: Any) -> None:
        if job[5] == 1 and job[7] == 1 and job[2] == 4:
            accumulate(job[0], 4, 4, job[3], job[4], 1, job[6], 1, count)
        elif job[5] == 1 and job[7] == 1 and job[1] == 1:
            accumulate(job[0], 1, 1, job[3], job[4], 1, job[6], 1, count)
        else:
            accumulate(job[0], job[1], job[2], job[3], job[4], job[5], job[6], job[7], count)

    return body
