"""What a user's Numba function can call, since Numba has no atomics for the CPU."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def fetch_add(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index] += value` as one relaxed atomic, on a one-dimensional array. It returns the old value."""
    if (
        not isinstance(array, types.Array)
        or array.ndim != 1
        or array.dtype not in types.real_domain | types.integer_domain
    ):
        return None

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        opened = context.make_array(array)(context, builder, values[0])
        slot = cgutils.get_item_pointer(context, builder, array, opened, [values[1]])
        return builder.atomic_rmw("fadd" if array.dtype in types.real_domain else "add", slot, values[2], "monotonic")

    return array.dtype(array, types.intp, array.dtype), emit
