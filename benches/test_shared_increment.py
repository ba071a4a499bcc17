"""A native increment against a CAS loop: as the fill counter of a sparse product's hash table, and bare."""

import os
from collections.abc import Callable

from atomics.harness.axes import THREADS, Choice, Family
from atomics.model import Case, Params

VARIANTS = ("native", "cas")


class MatrixFamily(Family):
    """A file's case is named by the matrix in it, so that only products of one matrix are ever compared."""

    def case(self, values: Params) -> Case:
        if values["matrix"] == "file":
            from atomics.backends.sparse_product import product_of

            values = values | {"matrix": f"file_{product_of('file').digest}"}
        return super().case(values)


spgemm = MatrixFamily("spgemm", backend=Choice("cuda"), variant=Choice(*VARIANTS), matrix=Choice("generated", "file"))
counter = Family("counter", backend=Choice("cpu", "cuda"), variant=Choice(*VARIANTS), threads=THREADS)
MATRIX = "file" if os.environ.get("ATOMICS_MATRIX") else "generated"


@spgemm.sweep("full", backend="cuda", variant=VARIANTS, matrix=MATRIX)
def test_spgemm(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)


@counter.sweep("full", backend="cuda", variant=VARIANTS, threads=(1, 32, 256, 1024))
@counter.sweep("full", backend="cpu", variant=VARIANTS, threads="each")
def test_counter(measure: Callable[[Case], None], case: Case) -> None:
    measure(case)
