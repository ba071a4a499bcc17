"""A sparse product with a hash accumulator in shared memory: the GPU's seconds for one numeric phase."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from atomics.backends import limits
from atomics.backends.cuda import CudaBackend
from atomics.backends.cuda.compiler import Binary, compile_source, kernel_source
from atomics.backends.cuda.device import load_kernel
from atomics.backends.workload import Workload
from atomics.errors import Unsupported, WrongResult
from atomics.model import Code, Params
from atomics.studies.shared_increment.increment import read_increment
from atomics.studies.shared_increment.sparse_product import product_of

BLOCK = 256
SLOTS = 1024  # of 12 bytes: the largest power of two within the original's 16 kB
HALF = SLOTS // 2
_PARTS = ("starts", "columns", "values")


def compile_spgemm(variant: str, architecture: int) -> Binary:
    source = kernel_source("increment.cuh", "spgemm.cu")
    return compile_source(source, architecture, VARIANT=variant, BLOCK=BLOCK, SLOTS=SLOTS)


def increment_code(binary: Binary) -> Code:
    """The whole kernel's listing, with the mechanism of the fill counter's increment alone."""
    return read_increment(binary.code("multiply", atomic=False).listing)


def global_table_starts(lengths: NDArray[Any]) -> NDArray[np.int64]:
    """A table at most half full, its size a power of two, for each row that can bring the count to half."""
    sizes = np.where(lengths >= HALF, 2 << np.ceil(np.log2(lengths)).astype(np.int64), 0)
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


class Spgemm(Workload):
    controls = ("gpu",)
    most_work = 1
    timings_per_round = limits.DEVICE_TIMINGS_PER_ROUND

    def __init__(self, backend: CudaBackend, params: Params) -> None:
        self.device = device = backend.device
        self.product = product = product_of(str(params["matrix"]))
        if product.rows < product.all_rows:
            self.warnings = (f"the product is large, so a sample of {product.rows:,} of its rows is timed",)
        self.binary = compile_spgemm(str(params["variant"]), device.architecture)
        self._multiply, self._check = load_kernel(self.binary, "multiply"), load_kernel(self.binary, "check")
        self._row_lengths = np.diff(product.array("expected_starts"))
        self._entries = int(self._row_lengths.sum())
        table_starts = global_table_starts(self._row_lengths)
        table_slots = max(1, int(table_starts[-1]))

        def upload(name: str) -> Any:
            return _on_device(product.array(name))

        try:
            self._factors = [upload(f"{side}_{part}") for side in ("left", "right") for part in _PARTS]
            self._starts, *self._expected = [upload(f"expected_{part}") for part in _PARTS] + [upload("tolerances")]
            self._table_starts = _on_device(table_starts)
            self._keys, self._sums = cupy.empty(table_slots, np.int32), cupy.empty(table_slots, np.float64)
            self.columns, self.values = cupy.empty(self._entries, np.int32), cupy.empty(self._entries, np.float64)
            self._matched = cupy.empty(self._entries, np.int32)
            self._lengths, self._fills, self._agreeing = (cupy.empty(product.rows, np.int32) for _ in range(3))
            device.empty_cache()
        except cupy.cuda.memory.OutOfMemoryError:
            raise Unsupported("the matrix and its product do not fit in the GPU's free memory") from None

    def reset(self, work: int) -> None:
        self.device.fill(0xFF, self._keys, self.columns, self.values)  # empty keys, and no earlier result
        self.device.fill(0, self._sums, self._lengths, self._fills)
        self.device.empty_cache()

    def run(self, work: int) -> float:
        tables = self._table_starts, self._keys, self._sums
        arguments = *self._factors, *tables, self._starts, self.columns, self.values, self._lengths, self._fills
        return self.device.time(lambda: self._multiply((self.product.rows,), (BLOCK,), arguments))

    def verify(self, work: int) -> None:
        lengths, fills = self._row_lengths, self._fills.get()
        # Threads that saw the count just below half may each claim one slot more.
        miscounted = (fills < np.minimum(lengths, HALF)) | (fills > np.minimum(lengths, HALF + BLOCK))
        if miscounted.any():
            raise WrongResult(f"the fill counter is wrong in {miscounted.sum()} of {lengths.size} rows")
        self.device.fill(0, self._matched, self._agreeing)
        arguments = self._starts, self.columns, self.values, *self._expected, self._matched, self._agreeing
        self._check((self.product.rows,), (BLOCK,), arguments)
        wrong = (self._agreeing.get() != lengths) | (self._lengths.get() != lengths)
        if wrong.any():
            raise WrongResult(f"{wrong.sum()} of {lengths.size} rows differ from scipy's product")

    def code(self) -> Code:
        return increment_code(self.binary)

    def counters(self, work: int) -> dict[str, float]:
        return {
            "rows": self.product.rows,
            "multiplications": self.product.multiplications,
            "product_entries": self._entries,
            "increments": int(self._fills.get().sum()),
            "rows_past_half_full": int(np.count_nonzero(self._row_lengths > HALF)),
        }


def _on_device(array: NDArray[Any]) -> Any:
    """Unlike `cupy.asarray`, this pins no host memory of the array's size."""
    copy = cupy.empty(array.shape, array.dtype)
    copy.set(array)
    cupy.cuda.get_current_stream().synchronize()
    return copy
