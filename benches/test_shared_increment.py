"""A native increment against a CAS loop: as the fill counter of a sparse product's hash table, and bare."""

import os

from atomics.model import Case, Measure
from atomics.studies.shared_increment import VARIANTS, counter, spgemm

MATRIX = "file" if os.environ.get("ATOMICS_MATRIX") else "generated"


@spgemm.sweep("full", backend="cuda", variant=VARIANTS, matrix=MATRIX)
def test_spgemm(measure: Measure, case: Case) -> None:
    measure(case)


@counter.sweep("full", backend="cuda", variant=VARIANTS, threads=(1, 32, 256, 1024))
@counter.sweep("full", backend="cpu", variant=VARIANTS, threads="each")
def test_counter(measure: Measure, case: Case) -> None:
    measure(case)
