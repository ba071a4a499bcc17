"""`scatter_add` on CuPy arrays and torch tensors. Each call is a few microseconds, so the usual case comes first."""

import sys
from functools import cache
from typing import Any

from atomics.scattering import check_range
from atomics.scattering.launcher import Launcher

MOST_SLOTS = (1 << 31) - 1
_NAMES = {"uint32": "int32", "uint64": "int64"} | {name: name for name in ("int32", "int64", "float32", "float64")}
_INDICES = ("int32", "int64")


def on_cupy(out: Any, index: Any, values: Any, check: bool) -> None:
    cupy = sys.modules["cupy"]
    kind = cupy.ndarray
    if isinstance(index, kind) and isinstance(values, kind) and (types := _types(out.dtype, index.dtype, values.dtype)):
        shape, device, size = index.shape, out.data.device_id, out.itemsize
        is_flat = len(shape) == out.ndim == 1 and shape == values.shape and 0 < out.size <= MOST_SLOTS
        if is_flat and shape[0] and device == index.data.device_id == values.data.device_id:
            strides = out.strides[0] // size, index.strides[0] // index.itemsize, values.strides[0] // size
            job = out.data.ptr, index.data.ptr, values.data.ptr, shape[0], *strides
            if _overlaps(out.size, size, index.itemsize, *job):
                return on_cupy(out, index.copy(), values.copy(), check)
            if check:
                check_range(int(index.min()), int(index.max()), out.size)
            return Launcher(device, *types).launch(cupy.cuda.get_current_stream(device).ptr, out.size, *job)
    with out.device:
        parts = [cupy.asarray(each) for each in (index if isinstance(index, tuple) else [index])]
        values = cupy.asarray(values)
        if not cupy.can_cast(values.dtype, out.dtype, "same_kind") and {values.dtype.kind, out.dtype.kind} - {"i", "u"}:
            raise TypeError(f"values of type {values.dtype} cannot be added to {out.dtype}")
        values, is_real = values.astype(out.dtype, copy=False), out.dtype.kind != "c"
        if not all(each.size for each in parts):
            return None
        if any(each.dtype.kind not in "iub" for each in parts):
            raise IndexError("indices must be integers or booleans")
        if check:
            _check_all(out, parts, [each.dtype.kind == "b" for each in parts])
        if not is_real:
            on_cupy(out.real, index, values.real, False)
            return on_cupy(out.imag, index, values.imag, False)
        if parts[1:] or parts[0].dtype.kind == "b" or not _is_served(out, out.size):
            return cupy.add.at(out, tuple(parts), values)  # type: ignore[no-any-return]
        flat = parts[0].astype(parts[0].dtype if parts[0].dtype.name in _INDICES else "int64", copy=False)
        return on_cupy(out, flat.reshape(-1), cupy.broadcast_to(values, flat.shape).reshape(-1), False)


def on_torch(out: Any, index: Any, values: Any, check: bool) -> None:
    torch = sys.modules["torch"]
    kind = torch.Tensor
    if isinstance(index, kind) and isinstance(values, kind) and (types := _types(out.dtype, index.dtype, values.dtype)):
        shape, slots, device = index.shape, out.numel(), out.get_device()
        is_flat = len(shape) == out.dim() == 1 and shape == values.shape and 0 < slots <= MOST_SLOTS
        is_here = out.is_cuda and device == index.get_device() == values.get_device() and not torch.version.hip
        if is_flat and is_here and shape[0] and not (out.requires_grad or values.requires_grad):
            addresses = out.data_ptr(), index.data_ptr(), values.data_ptr()
            job = *addresses, shape[0], out.stride(0), index.stride(0), values.stride(0)
            if _overlaps(slots, out.element_size(), index.element_size(), *job):
                return on_torch(out, index.clone(), values.clone(), check)
            if check:
                least, most = torch.stack(torch.aminmax(index)).tolist()
                check_range(least, most, slots)
            Launcher(device, *types).launch(torch._C._cuda_getCurrentRawStream(device), slots, *job)
            return torch.autograd.graph.increment_version(out)  # type: ignore[no-any-return]
    parts = [torch.as_tensor(each, device=out.device) for each in (index if isinstance(index, tuple) else [index])]
    if not torch.can_cast(given := torch.as_tensor(values).dtype, out.dtype):
        raise TypeError(f"values of type {given} cannot be added to {out.dtype}")
    values = torch.as_tensor(values, dtype=out.dtype, device=out.device)
    if not all(each.numel() for each in parts):
        return None
    if any(each.is_floating_point() or each.is_complex() for each in parts):
        raise IndexError("indices must be integers or booleans")
    masks = [each.dtype == torch.bool for each in parts]
    parts = [
        each if mask or each.dtype == torch.int32 else each.long() for each, mask in zip(parts, masks, strict=True)
    ]
    is_ours = not (parts[1:] or masks[0] or out.requires_grad or values.requires_grad) and _is_served(out, out.numel())
    if is_ours and out.device.type == "cpu":
        from atomics.scattering.host import on_numpy

        on_numpy(out.numpy(), parts[0].numpy(), values.numpy(), check)
        return torch.autograd.graph.increment_version(out)  # type: ignore[no-any-return]
    if check:
        _check_all(out, parts, masks)
    if is_ours and out.is_cuda and not torch.version.hip:
        return on_torch(out, parts[0].reshape(-1), values.broadcast_to(parts[0].shape).reshape(-1), False)
    out.index_put_(tuple(parts), values.clone(), accumulate=True)
    return None


@cache
def _types(out: object, index: object, values: object) -> tuple[str, str] | None:
    """Their names in the kernels, if there are kernels for them."""
    name, index_name = _NAMES.get(_name(out)), _name(index)
    return (name, index_name) if name and out == values and index_name in _INDICES else None


def _name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def _is_served(out: Any, slots: int) -> bool:
    return out.ndim == 1 and 0 < slots <= MOST_SLOTS and _name(out.dtype) in _NAMES


def _check_all(out: Any, parts: list[Any], masks: list[bool]) -> None:
    axis = 0
    for each, is_mask in zip(parts, masks, strict=True):
        if axis >= out.ndim:
            raise IndexError(f"too many indices for an array with {out.ndim} dimensions")
        if not is_mask:
            check_range(int(each.min()), int(each.max()), out.shape[axis], axis)
        axis += each.ndim if is_mask else 1


def _overlaps(
    slots: int, size: int, index_size: int, out: int, index: int, values: int, count: int, *strides: int
) -> bool:
    """Whether an input lies within the span of `out`, so that it could change while it is read."""
    reach = (slots - 1) * strides[0] * size
    first, last = (out, out + reach + size) if reach >= 0 else (out + reach, out + size)
    index_end, values_end = index + (count - 1) * strides[1] * index_size, values + (count - 1) * strides[2] * size
    return ((index < last or index_end < last) and (index + index_size > first or index_end + index_size > first)) or (
        (values < last or values_end < last) and (values + size > first or values_end + size > first)
    )
