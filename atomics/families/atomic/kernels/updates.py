"""One template for each way to update a slot, and the loop that they share. An update returns the old value."""

from typing import Any

from numba import njit, types

from atomics.backends.cpu.kernels.intrinsics import (
    address_of,
    compare_exchange,
    element,
    fence,
    keep_rolled,
    read_modify_write,
    thread_body,
)
from atomics.families.atomic.cpu import LOCK_COUNT, LOCK_SCRAMBLE

_inline = njit(inline="always")
# Each operation's name in LLVM, and what it makes of a slot and a value.
_OPS: dict[str, tuple[str, Any]] = {
    "add": ("add", lambda old, value: old + value),
    "sub": ("sub", lambda old, value: old - value),
    "min": ("min", lambda old, value: min(old, value)),
    "max": ("max", lambda old, value: max(old, value)),
    "and": ("and", lambda old, value: old & value),
    "or": ("or", lambda old, value: old | value),
    "xor": ("xor", lambda old, value: old ^ value),
    "exchange": ("xchg", lambda old, value: value),
}
_BY_ONE = {"increment": "add", "decrement": "sub"}


def _native(dtype: Any, op: str, order: str) -> Any:
    prefix = "f" if isinstance(dtype, types.Float) and op != "exchange" else ""
    instruction = read_modify_write(prefix + _OPS[op][0], order)
    return _inline(lambda slot, value, locks: instruction(slot, value))


def _cas(dtype: Any, op: str, order: str) -> Any:
    swap, combine, leaves_early = compare_exchange(order), _inline(_OPS[op][1]), op in ("min", "max")

    def update(slot: Any, value: Any, locks: int) -> Any:
        old, swapped = slot[0], False
        while not swapped:
            new = dtype(combine(old, value))
            if leaves_early and new == old:  # as desul does
                break
            old, swapped = swap(slot, old, new)
        return old

    return _inline(update)


def _lock(dtype: Any, op: str, order: str) -> Any:
    exchange, acquire, release = read_modify_write("xchg", "seq_cst"), fence("acquire"), fence("release")
    unguarded = _plain(dtype, op, order)

    def update(slot: Any, value: Any, locks: int) -> Any:
        lock = element(locks, ((address_of(slot) >> 2) & (LOCK_COUNT - 1)) ^ LOCK_SCRAMBLE, types.int32)
        while exchange(lock, 1) != 0:
            pass
        keep_rolled()  # unrolled copies of the spin made a contended lock slower than g++'s single one
        acquire()
        old = unguarded(slot, value, locks)
        release()
        exchange(lock, 0)
        return old

    return _inline(update)


def _plain(dtype: Any, op: str, order: str) -> Any:
    """Not atomic: the control that verification must reject."""
    combine = _inline(_OPS[op][1])

    def update(slot: Any, value: Any, locks: int) -> Any:
        old = slot[0]
        slot[0] = combine(old, value)
        return old

    return _inline(update)


STRATEGIES = {"native": _native, "cas": _cas, "lock": _lock, "plain": _plain}


def scatter(strategy: str, dtype_name: str, op: str, order: str, used: bool, stride: int, own_slot: bool) -> Any:
    dtype, by_one, op = getattr(types, dtype_name), op in _BY_ONE, _BY_ONE.get(op, op)
    update = globals()[f"_{strategy}"](dtype, op, "monotonic" if order == "relaxed" else order)
    combine = _inline(_OPS[op][1])

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        slots, indices, values, wrap, locks, tally = job[0], job[1], job[2], job[3], job[4], 0
        own = thread % job[6] if own_slot else 0
        for operation in range(thread * work, (thread + 1) * work):
            position = operation & wrap
            index = own if own_slot else element(indices, position, types.int32)[0]
            value = dtype(1) if by_one else element(values, position, dtype)[0]
            old = update(element(slots, index * stride, dtype), value, locks)
            if used:
                before, after = int(old.real), int(dtype(combine(old, value)).real)
                tally += types.int64(after) ** 2 - types.int64(before) ** 2
        if used:
            element(job[5], thread, types.int64)[0] = tally

    return body
