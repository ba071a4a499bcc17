"""`scatter_add`: the privatized strategy, for users' own arrays."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

HEADER = Path(__file__).with_name("scatter_add.cuh")  # the same for CUDA C++
_HOMES = {"numpy": "host:on_numpy", "cupy": "device:on_cupy", "torch": "device:on_torch"}


def scatter_add(out: Any, index: Any, values: Any, *, check: bool = True) -> None:
    """`out[index] += values`, with every repeat of an index counted, as `numpy.add.at` does it.

    `out` is a NumPy, CuPy or torch array. On a GPU the work is queued on the current stream. An index out of range
    raises IndexError before anything is written. `check=False` saves that pass, and on a GPU the wait for it.
    """
    _adder(out.__class__)(out, index, values, check)


@cache
def _adder(kind: type) -> Callable[[Any, Any, Any, bool], None]:
    for base in kind.__mro__:
        if base.__name__ in ("ndarray", "Tensor") and (home := _HOMES.get(base.__module__.partition(".")[0])):
            module, _, name = home.partition(":")
            adder: Callable[[Any, Any, Any, bool], None] = getattr(import_module(f"{__name__}.{module}"), name)
            return adder
    raise TypeError(f"out must be a NumPy, CuPy or torch array, not {kind.__name__}")


def check_range(least: int, most: int, slots: int, axis: int = 0) -> None:
    if least < -slots or most >= slots:
        raise IndexError(f"index {most if most >= slots else least} is out of bounds for axis {axis} with size {slots}")
