"""Kokkos' configuration, from folders shaped as CMake leaves them."""

from pathlib import Path

import pytest
from builders import run_of, timed

from atomics.analysis.compare import compare
from atomics.analysis.leads import like_studies
from atomics.kokkos import installation
from atomics.kokkos.configuration import gpu_of, version_of
from atomics.kokkos.tool_variables import for_any_kokkos
from atomics.model import Code

ATOMICS = """
#include <desul/atomics/Config.hpp>
namespace Kokkos { inline int atomic_fetch_add(int* p, int v) { %s } }
"""
NATIVE = "return __atomic_fetch_add(p, v, 0);"
LOOP = "int old = *p; while (!__atomic_compare_exchange_n(p, &old, old + v, false, 0, 0)); return old;"


def configured(root, version, *options, add=NATIVE):
    defines = [f"VERSION {version}", "ENABLE_SERIAL", *(f"ENABLE_{option}" for option in options)]
    files = {
        "source/core/src/Kokkos_Atomic.hpp": ATOMICS % add,
        "build/core/src/desul/atomics/Config.hpp": "",
        "build/KokkosCore_config.h": "".join(f"#define KOKKOS_{each}\n" for each in defines),
        "build/CMakeCache.txt": f"Kokkos_SOURCE_DIR:STATIC={root / 'source'}\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_saved_audits_name_the_async_allocator_first(atomics, tmp_path):
    old = configured(tmp_path / "old", 40100, "DEPRECATED_CODE_3")
    new = configured(tmp_path / "new", 40200, "COMPLEX_ALIGN", "IMPL_CUDA_MALLOC_ASYNC")
    for name, root in (("old", old), ("new", new)):
        assert atomics("audit", "--kokkos", root / "source", "--include", root / "build", "--save", name).status == 0
    outcome = atomics("compare", "old", "new")
    first, second, *_ = outcome.stdout.splitlines()
    assert outcome.status == 0
    assert first.endswith("IMPL_CUDA_MALLOC_ASYNC was turned on, and 2 more")
    assert "atomics study async-malloc" in second
    assert "turned on COMPLEX_ALIGN, IMPL_CUDA_MALLOC_ASYNC; turned off DEPRECATED_CODE_3" in outcome.stdout


def test_ab_audits_two_build_folders_and_says_that_nothing_was_timed(atomics, tmp_path):
    old, new = configured(tmp_path / "old", 40100), configured(tmp_path / "new", 40200, add=LOOP)
    outcome = atomics("ab", "--a-kokkos", old / "build", "--b-kokkos", new / "build", "--format=json")
    assert (outcome.status, outcome.json()["studies"][0]) == (1, "missed-overload")
    assert "nothing was timed" in outcome.json()["notes"][0]


def test_a_new_call_is_the_cause_and_points_to_its_study():
    before, after = timed(seconds=1e-9), timed(seconds=2e-9)
    before.code = Code("x86_64", None, "movl %fs:0x8,%eax\nret")
    after.code = Code("x86_64", None, "call _ZN6Kokkos4Impl22SharedAllocationRecordIvvE16tracking_enabledEv\nret")
    comparison = compare(run_of(before), run_of(after))
    assert comparison.findings[0].evidence[1] == "it now calls Kokkos::Impl::SharedAllocationRecord::tracking_enabled"
    assert [study.name for study in like_studies(comparison)] == ["view-tracking"]
    assert not like_studies(compare(run_of(after), run_of(before)))


def test_versions_and_architectures():
    assert [version_of({"KOKKOS_VERSION": number}) for number in ("30401", "50202")] == ["3.4.01", "5.2.2"]
    names = "AMPERE80", "AMD_GFX90A", "AMD_GFX942_APU", "VEGA908", "ZEN3"
    assert [gpu_of({f"KOKKOS_ARCH_{name}": ""}) for name in names] == ["sm_80", "gfx90a", "gfx942", "gfx908", None]


@pytest.mark.parametrize(("version", "count"), [("3.6.01", 2), ("unknown", 2), ("3.7.00", 1), ("5.2.2", 1)])
def test_only_an_old_kokkos_gets_the_old_variable(version, count):
    assert len(for_any_kokkos({"KOKKOS_TOOLS_LIBS": "tool.so"}, version)) == count


@pytest.mark.parametrize(("name", "is_host"), [("mpicxx", False), ("g++", True)])
def test_an_mpi_wrapper_is_not_handed_to_nvcc(tmp_path, name, is_host):
    (tmp_path / "bin").mkdir()
    for program in (name, "nvcc_wrapper"):
        (tmp_path / "bin" / program).touch()
    facts = {"Kokkos_CXX_COMPILER": str(tmp_path / "bin" / name), "CUDAToolkit_BIN_DIR": ""}
    wrapper, variables = installation._nvcc_wrapper(tmp_path, facts)
    assert (Path(wrapper).name, "NVCC_WRAPPER_DEFAULT_COMPILER" in variables) == ("nvcc_wrapper", is_host)
