"""CUDA kernels compile, and their mechanism is read, without a GPU."""

import re

import pytest

pytest.importorskip("cupy", reason="compiling CUDA needs the cuda12 or cuda13 extra")

from atomics.backends.cuda.compiler import CompileError, compile_source, kernel_source
from atomics.families.atomic.cuda_kernel import compile_scatter
from atomics.families.atomic.scatter import Scatter
from atomics.studies.missed_overload.cuda import compile_reserve


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize("strategy", ["native", "cas", "lock", "plain"])
@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_mechanism(architecture, strategy, dtype):
    assert compile_scatter(Scatter(strategy, dtype, 1, 1), architecture).binary.code("scatter").mechanism == strategy


@pytest.mark.parametrize(("strategy", "architecture"), [("lock", 80), ("lock", 90), ("cas", 90)])
def test_complex(strategy, architecture):
    assert (
        compile_scatter(Scatter(strategy, "complex128", 1, 1), architecture).binary.code("scatter").mechanism
        == strategy
    )


@pytest.mark.parametrize(
    ("dtype", "more", "mechanism", "instruction"),
    [
        ("int32", {}, "native", "REDG.E.ADD.STRONG.GPU"),
        ("int32", {"result": "used"}, "native", "ATOMG.E.ADD"),
        ("int64", {"op": "min"}, "native", "MIN.S64"),
        ("float64", {"op": "exchange"}, "native", "EXCH.64"),
        ("int32", {"order": "seq_cst", "scope": "system"}, "native", "MEMBAR.SC.SYS"),
        ("int32", {"order": "acq_rel"}, "native", "MEMBAR.ALL.GPU"),
        ("int32", {"scope": "block"}, "native", "STRONG.SM"),
        ("int32", {"memory": "shared", "op": "sub"}, "native", "ATOMS.ADD"),
        ("float64", {"memory": "shared"}, "cas", "ATOMS.CAST.SPIN"),
    ],
)
def test_each_axis_reaches_the_machine_code(dtype, more, mechanism, instruction):
    code = compile_scatter(Scatter("native", dtype, 1, 1, **more), 90).binary.code("scatter")
    assert (code.mechanism, instruction in code.listing) == (mechanism, True)


@pytest.mark.parametrize("variant", ["native", "cas"])
def test_the_pair_counter(variant):
    assert compile_reserve(variant, 90).code("reserve").mechanism == variant


def test_the_lock_loop_votes_and_fences():
    listing = compile_scatter(Scatter("lock", "int32", 1, 1), 90).binary.code("scatter").listing
    assert "VOTE.ANY" in listing
    assert listing.count("MEMBAR") == 2


def test_support_kernels_compile():
    assert "GLOBALTIMER" in compile_source(kernel_source("support.cu"), 90).code("hold", atomic=False).listing


def test_a_compile_error_names_its_cause():
    with pytest.raises(CompileError, match="nowhere"):
        compile_source("__global__ void f() { nowhere(); }", 90)


@pytest.mark.parametrize("architecture", [75, 90])
@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_the_remedies_combine_first_and_load_wide(architecture, dtype):
    def listing(strategy, slots):
        return compile_scatter(Scatter(strategy, dtype, 1, slots), architecture).binary.code("scatter").listing

    assert "MATCH.ANY" in listing("aggregated", 32)
    for slots in (1024, 1 << 20):
        assert "ATOMS" in listing("privatized", slots)
        assert re.search(r"LDG\S*\.128", listing("privatized", slots))


@pytest.mark.parametrize(
    ("dtype", "mechanism"), [("float16", "cas"), ("bfloat16", "cas"), ("float16x2", "native"), ("bfloat16x2", "native")]
)
def test_only_a_pair_of_narrow_floats_has_an_instruction(dtype, mechanism):
    assert compile_scatter(Scatter("native", dtype, 1, 1), 90).binary.code("scatter").mechanism == mechanism
