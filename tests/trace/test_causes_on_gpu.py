"""`ab` of real programs on a GPU, for each kind of cause."""

import os
import subprocess
import sys

import pytest
from binaries import DATA, line_of, need
from cuda_examples import EXAMPLES
from gpu_programs import SCENES, ab, need_two_gpus

from atomics.codegen.remedies import cuda_programs as remedies

pytestmark = pytest.mark.gpu
SCRIPT, KOKKOS_PROGRAM = DATA / "sums_by_index.py", DATA / "kokkos_deposit/deposit.cpp"
KOKKOS = "ATOMICS_TEST_KOKKOS"  # the prefix of a Kokkos with CUDA
UNDONE = [
    (remedies.SCATTER_ADD, "contention"),
    (remedies.BACK_TO_SHARED, "site"),
    (remedies.KEEP_IN_REGISTERS, "spill"),
    (remedies.LESS_SHARED_MEMORY, "occupancy"),
    (remedies.KEEP_ON_THE_GPU, "migration"),
    (remedies.PIN_MEMORY, "pageable"),
    (remedies.COPY_ONCE, "work"),
    (remedies.OWN_STREAMS, "overlap"),
    (remedies.REUSE_GPU_MEMORY, "allocation"),
    (remedies.WAIT_ONCE, "fences"),
]


@pytest.mark.parametrize(("row", "kind"), UNDONE, ids=[row.name for row, _ in UNDONE])
def test_undoing_a_remedy_gives_its_cause_its_line_and_its_advice(gpu_programs, tmp_path, row, kind):
    if row is remedies.COPY_ONCE:
        need_two_gpus()
    example = next(each for each in EXAMPLES if each.row is row)
    a, b = ([program, example.number, 100] for program in (gpu_programs.after, gpu_programs.before))
    found = ab(tmp_path, row.name, a, b)
    if kind == "contention":
        found.need_counters()
    found.assert_first(kind, example.costly_lines(), row)


def test_a_loop_inside_a_graph_is_found(gpu_programs, tmp_path):
    found = ab(tmp_path, "graph", [gpu_programs.scenes, "graph"], [gpu_programs.scenes_with_cas, "graph"])
    found.assert_first("site", [line_of(SCENES, "// the loop")])


def test_a_skew_that_begins_late_under_one_of_two_labels_is_contention(gpu_programs, tmp_path):
    found = ab(tmp_path, "late-skew", [gpu_programs.scenes, "even"], [gpu_programs.scenes, "skewed"])
    found.need_counters()
    found.assert_first("contention", [line_of(SCENES, "// the sum")], remedies.SCATTER_ADD)
    assert found.causes[0].place.kernel == "current", str(found)


def test_more_arithmetic_beside_atomics_is_not_contention(gpu_programs, tmp_path):
    found = ab(tmp_path, "arithmetic", [gpu_programs.scenes, "even"], [gpu_programs.scenes, "longer"])
    found.need_counters()
    found.assert_first("work")
    assert "contention" not in [cause.kind for cause in found.causes], str(found)
    assert [run.trace.counters[0].launches > 1 for run in found.runs] == [True, True], str(found)


@pytest.mark.parametrize("library", ["torch", "triton"])
def test_skewed_indices_in_python_are_contention(tmp_path, library):
    pytest.importorskip(library)
    script, lines = [sys.executable, SCRIPT, library], []
    if library == "triton":  # its first execution compiles, and would be unlike the others
        subprocess.run([*script, "even"], check=True)
        lines = [line_of(SCRIPT, "# the sum")]
    found = ab(tmp_path, library, [*script, "even"], [*script, "skewed"])
    found.need_counters()
    found.assert_first("contention", lines, remedies.SCATTER_ADD)


def test_skewed_indices_in_kokkos_are_contention(tmp_path):
    if not (prefix := os.environ.get(KOKKOS)):
        pytest.skip(f"needs the prefix of a Kokkos with CUDA in {KOKKOS}")
    folder, cmake = tmp_path / "build", need("cmake")
    subprocess.run([cmake, "-S", KOKKOS_PROGRAM.parent, "-B", folder, f"-DKokkos_ROOT={prefix}"], check=True)
    subprocess.run([cmake, "--build", folder], check=True)
    found = ab(tmp_path, "kokkos", [folder / "deposit", "even"], [folder / "deposit", "skewed"])
    found.need_counters()
    found.assert_first("contention", [line_of(KOKKOS_PROGRAM, "// the sum")])
    assert found.causes[0].place.kernel == "deposit", str(found)
