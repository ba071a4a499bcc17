"""A thread body around a user's function."""

from collections.abc import Callable, Sequence
from itertools import count, islice
from typing import Any

from numba import from_dtype, njit, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from atomics.backends.cpu.kernels.intrinsics import thread_body


def body_calling(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    # Without reference counts, whose locked instructions would be read as the function's own atomics.
    options = {**getattr(function, "targetoptions", {}), "_nrt": False, "error_model": "numpy", "forceinline": True}
    options.pop("nopython", None)
    compiled, unpack = njit(**options)(getattr(function, "py_func", function)), _unpacking(arguments)

    @thread_body
    def body(thread: int, work: int, job: Any) -> None:
        compiled(thread, work, *unpack(job))

    return body


def _unpacking(arguments: Sequence[Any]) -> Any:
    """From a job that holds each argument's address, shape and strides to their tuple: no constants in the code."""
    items = [from_dtype(each.dtype) for each in arguments]
    kinds = [types.Array(item, a.ndim, "C") if a.ndim else item for item, a in zip(items, arguments, strict=True)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        job = (builder.load(builder.gep(values[0], [context.get_constant(types.intp, place)])) for place in count())
        unpacked = []
        for argument, item, kind in zip(arguments, items, kinds, strict=True):
            data = builder.inttoptr(next(job), context.get_data_type(item).as_pointer())
            if argument.ndim:
                layout = [*islice(job, argument.ndim)], [*islice(job, argument.ndim)], argument.itemsize
                array = populate_array(context.make_array(kind)(context, builder), data, *layout, meminfo=None)
                unpacked.append(array._getvalue())
            else:
                unpacked.append(context.unpack_value(builder, item, data))
        return context.make_tuple(builder, signature.return_type, unpacked)

    return intrinsic(lambda _, job: (types.Tuple(kinds)(job), emit))
