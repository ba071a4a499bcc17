"""A native increment against a CAS loop: as the fill counter of a sparse product's hash table, and bare."""

import os

from atomics.model import Case, Measure
from atomics.studies.shared_increment import VARIANTS, counter, scratch, spgemm

MATRIX = "file" if os.environ.get("ATOMICS_MATRIX") else "generated"


@spgemm.sweep("full", backend="cuda", variant=VARIANTS, matrix=MATRIX)
def test_spgemm(measure: Measure, case: Case) -> None:
    measure(case)


@counter.sweep("full", backend="cuda", variant=VARIANTS, threads=(1, 32, 256, 1024))
@counter.sweep("full", backend="cpu", variant=VARIANTS, threads="each")
def test_counter(measure: Measure, case: Case) -> None:
    measure(case)


spellings = {"backend": "kokkos", "action": ("scratch_add", "scratch_typed_add")}


@scratch.sweep("full", **spellings, space=("openmp", "threads"), threads=2)
@scratch.sweep("full", **spellings, space="cuda", threads=256)
def test_scratch(measure: Measure, case: Case) -> None:
    measure(case)
