"""A user's own kernel, as the `measure` fixture takes it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from atomics.backends.workload import Backend, Workload
from atomics.errors import WrongResult

MOST_WORK = 1 << 20


class OwnKernel:
    """`check(work, *arguments)` gets the arrays as one timing left them. They are restored before the next."""

    backend: ClassVar[str]

    def __init__(self, arguments: tuple[Any, ...], threads: int, check: Callable[..., Any], most_work: int) -> None:
        if threads < 1 or most_work < 1:
            raise ValueError("threads and most_work must be 1 or more")
        for argument in arguments:
            if not isinstance(argument, np.ndarray | np.generic):
                kind = type(argument).__name__
                raise TypeError(f"an argument is a {kind}; give NumPy arrays, and scalars such as numpy.int32(5)")
        self.arguments, self.threads, self.most_work, self._check = arguments, threads, most_work, check

    def prepare(self, backend: Backend) -> Workload:
        workload: Workload = import_module(f"{__package__}.{self.backend}").OwnWorkload(backend, self)
        return workload

    def verify(self, work: int, arguments: list[Any]) -> None:
        outcome = self._check(work, *arguments)
        if outcome is None:
            raise WrongResult("check returned nothing; it must return whether the result is right")
        if not np.all(outcome):
            raise WrongResult(f"check was false after {work} operations in each of {self.threads} threads")


class CudaKernel(OwnKernel):
    """`extern "C" __global__ void name(int work, ...)`, in which every thread does `work` operations."""

    backend = "cuda"

    def __init__(
        self,
        source: str,
        name: str,
        *arguments: Any,
        threads: int,
        check: Callable[..., Any],
        block: int = 256,
        most_work: int = MOST_WORK,
    ) -> None:
        super().__init__(arguments, threads, check, most_work)
        self.source, self.name, self.block = source, name, min(block, threads)
        if self.block < 1 or threads % self.block:
            raise ValueError(f"{threads} threads do not fill whole blocks of {block}")


class NumbaKernel(OwnKernel):
    """`function(thread, work, ...)`, which does `work` operations, on each of some pinned threads."""

    backend = "cpu"

    def __init__(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        check: Callable[..., Any],
        threads: int = 1,
        most_work: int = MOST_WORK,
    ) -> None:
        super().__init__(arguments, threads, check, most_work)
        self.function = function
