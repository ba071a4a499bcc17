"""LLVM's atomics and raw pointers, for Numba code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import cfunc, types
from numba.core import cgutils
from numba.extending import intrinsic

_INT64 = ir.IntType(64)


def c_function(*arguments: Any) -> Callable[[Any], Any]:
    """A decorator that compiles a function of these argument types, to be called from C."""
    # Without reference counts and division checks, the object file refers to nothing in Numba's runtime.
    decorator: Callable[[Any], Any] = cfunc(types.void(*arguments), error_model="numpy", _nrt=False)
    return decorator


# What a team runs: body(thread, work, job), where the job is an array of addresses and sizes.
thread_body = c_function(types.int64, types.int64, types.CPointer(types.int64))


@intrinsic
def element(_: Any, address: Any, index: Any, dtype: Any) -> Any:
    """A pointer to item `index` of the array at an integer address."""
    pointer = types.CPointer(dtype.instance_type)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.gep(builder.inttoptr(values[0], context.get_value_type(pointer)), [values[1]])

    return pointer(types.int64, types.int64, dtype), emit


@intrinsic
def address_of(_: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda _context, builder, _signature, values: builder.ptrtoint(values[0], _INT64)


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an integer address with a tuple of integers and pointers."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        operands = cgutils.unpack_tuple(builder, values[1])
        kind = ir.FunctionType(_INT64, [operand.type for operand in operands])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), operands)

    return types.int64(types.int64, arguments), emit


@intrinsic
def load_acquire(_: Any, pointer: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load_atomic(values[0], "acquire", pointer.dtype.bitwidth // 8)

    return pointer.dtype(pointer), emit


@intrinsic
def store_release(_: Any, pointer: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        builder.store_atomic(values[1], values[0], "release", pointer.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.void(pointer, pointer.dtype), emit


@intrinsic
def keep_rolled(_: Any) -> Any:
    """No instruction, but LLVM does not unroll a loop of unknown length around a convergent call."""

    def emit(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=("convergent", "nounwind"))
        return context.get_dummy_value()

    return types.void(), emit


def fence(order: str) -> Any:
    def typed(_: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
            builder.fence(order)
            return context.get_dummy_value()

        return types.void(), emit

    return intrinsic(typed)


def read_modify_write(operation: str, order: str) -> Any:
    """`old = f(pointer, value)`, as LLVM's `atomicrmw` of that name."""

    def typed(_: Any, pointer: Any, value: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return builder.atomic_rmw(operation, *values, order)

        return pointer.dtype(pointer, pointer.dtype), emit

    return intrinsic(typed)


def compare_exchange(order: str) -> Any:
    """`seen, swapped = f(pointer, expected, desired)`, on the bits of any type of up to 16 bytes."""

    def typed(_: Any, pointer: Any, expected: Any, desired: Any) -> Any:
        bits = ir.IntType(pointer.dtype.bitwidth)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            target, *operands = values
            words = [_reinterpret(builder, operand, bits) for operand in operands]
            on_failure = "acquire" if order == "acq_rel" else order
            outcome = builder.cmpxchg(builder.bitcast(target, bits.as_pointer()), *words, order, on_failure)
            seen = _reinterpret(builder, builder.extract_value(outcome, 0), operands[0].type)
            return context.make_tuple(builder, signature.return_type, [seen, builder.extract_value(outcome, 1)])

        return types.Tuple([pointer.dtype, types.boolean])(pointer, pointer.dtype, pointer.dtype), emit

    return intrinsic(typed)


def _reinterpret(builder: Any, value: Any, kind: Any) -> Any:
    spot = cgutils.alloca_once_value(builder, value)
    return builder.load(builder.bitcast(spot, kind.as_pointer()), align=1)
