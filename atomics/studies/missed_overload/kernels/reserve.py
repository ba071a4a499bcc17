"""The packed pair counter."""

from typing import Any

from numba import types

from atomics.backends.cpu.kernels.intrinsics import element, load_acquire, store_release, thread_body
from atomics.families.atomic.kernels.updates import STRATEGIES
from atomics.studies.missed_overload.reservation import MULTIPLIER


def reserve(strategy: str) -> Any:
    add = STRATEGIES[strategy](types.int64, "add", "monotonic")

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        counter, seen, between = element(job[0], 0, types.int64), job[1], job[2]
        for number in range(thread * work, (thread + 1) * work):
            state = element(seen, number, types.int64)
            state[0] = 2 * number + 1
            for _ in range(between + 2):  # through memory, or LLVM would fold the chain into a power
                store_release(state, load_acquire(state) * MULTIPLIER & 0xFFFFFFFF)
            state[0] = add(counter, (1 << 32) + (state[0] >> 30) + 1, 0)

    return body
