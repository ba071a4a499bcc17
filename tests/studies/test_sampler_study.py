from contextlib import closing

import pytest

from atomics.backends.cpu import CpuBackend
from atomics.errors import WrongResult
from atomics.harness import sampling
from atomics.model import Case, Finding
from atomics.model.study import Pair
from atomics.studies import find_study


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def prepared(request, cuda):
    backend = cuda if request.param == "cuda" else CpuBackend()

    def prepare(variant, callback="absent", fences="on", every=11):
        params = {"backend": request.param, "variant": variant, "callback": callback, "fences": fences, "every": every}
        case = Case(variant, "sampler", params)
        if reason := backend.unsupported(case):
            pytest.skip(reason)
        return case, backend.prepare(case)

    return prepare


def measured(case, workload):
    with closing(workload):
        return sampling.measure(case, workload, rounds=1)


@pytest.mark.parametrize(
    ("callback", "fences", "every", "counts"),
    [
        ("absent", "on", 1, [208, 0]),
        ("absent", "on", 101, [2, 0]),
        ("present", "on", 11, [36, 36]),
        ("absent", "off", 11, [0, 0]),
        ("present", "off", 11, [0, 0]),
    ],
)
def test_exact_fence_counts(prepared, callback, fences, every, counts):
    found = [measured(*prepared(variant, callback, fences, every)) for variant in ("fence_first", "check_first")]
    assert [each.counters["fences"] for each in found] == counts


def test_a_missing_fence_is_caught(prepared):
    case, workload = prepared("fence_first")
    workload._fence = lambda: None
    with pytest.raises(WrongResult, match="0 fences, not 18"):
        measured(case, workload)


def test_a_lost_kernel_is_caught(prepared):
    case, workload = prepared("check_first")
    workload.launch = lambda: None
    with pytest.raises(WrongResult, match="0 kernels finished"):
        measured(case, workload)


def test_the_study_gives_the_counts_as_evidence(prepared):
    fixed, broken = (measured(*prepared(variant)) for variant in ("check_first", "fence_first"))
    study, pair = find_study("sampler-fence"), Pair(fixed, broken, Finding("a", "slower", 1.5))
    assert study.evidence(pair) == ["18 fences against 0 in 208 kernels, for 0 calls of the child tool"]
    assert any("1.50 times the time at 1 kernel in 11" in line for line in study.advice([pair]))


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_cuda_kernel_waits_on_the_clock(architecture):
    pytest.importorskip("cupy", reason="compiling CUDA needs the cuda12 or cuda13 extra")
    from atomics.studies.sampler_fence.cuda import compile_sampled

    assert "GLOBALTIMER" in compile_sampled(architecture).code("sampled", atomic=False).listing
