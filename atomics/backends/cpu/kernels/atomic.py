"""One template for each way to update a slot, and the loop that they share."""

from typing import Any

from numba import njit, types

from atomics.backends.cpu.atomic import LOCK_COUNT, LOCK_SCRAMBLE
from atomics.backends.cpu.kernels.intrinsics import (
    address_of,
    compare_exchange,
    element,
    fence,
    read_modify_write,
    thread_body,
)

_inline = njit(inline="always")


def _native(dtype: Any) -> Any:
    add = read_modify_write("fadd" if isinstance(dtype, types.Float) else "add", "monotonic")
    return _inline(lambda slot, value, locks: add(slot, value))


def _cas(dtype: Any) -> Any:
    swap = compare_exchange("monotonic")

    def update(slot: Any, value: Any, locks: int) -> Any:
        old, swapped = slot[0], False
        while not swapped:
            old, swapped = swap(slot, old, dtype(old + value))
        return old

    return _inline(update)


def _lock(dtype: Any) -> Any:
    exchange, acquire, release = read_modify_write("xchg", "seq_cst"), fence("acquire"), fence("release")

    def update(slot: Any, value: Any, locks: int) -> Any:
        lock = element(locks, ((address_of(slot) >> 2) & (LOCK_COUNT - 1)) ^ LOCK_SCRAMBLE, types.int32)
        while exchange(lock, 1) != 0:
            pass
        acquire()
        old = slot[0]
        slot[0] = old + value
        release()
        exchange(lock, 0)
        return old

    return _inline(update)


def _plain(dtype: Any) -> Any:
    """Not atomic: the control that verification must reject."""

    def update(slot: Any, value: Any, locks: int) -> Any:
        old = slot[0]
        slot[0] = old + value
        return old

    return _inline(update)


_STRATEGIES = {"native": _native, "cas": _cas, "lock": _lock, "plain": _plain}


def scatter(strategy: str, dtype_name: str) -> Any:
    dtype = getattr(types, dtype_name)
    update = _STRATEGIES[strategy](dtype)

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        slots, indices, values, wrap, locks = job[0], job[1], job[2], job[3], job[4]
        for operation in range(thread * work, (thread + 1) * work):
            position = operation & wrap
            slot = element(slots, element(indices, position, types.int32)[0], dtype)
            update(slot, element(values, position, dtype)[0], locks)

    return body
