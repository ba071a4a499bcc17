import platform
import re
import shutil
from contextlib import closing
from itertools import product

import numpy as np
import pytest

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.shared_library import missing_compiler
from atomics.errors import WrongResult
from atomics.families.fence.cpu import reorderings
from atomics.harness import sampling
from atomics.model import Case

needs_compiler = pytest.mark.skipif(bool(missing_compiler()), reason="needs a C++ compiler")
ORDERS = ["relaxed", "acquire", "release", "acq_rel", "seq_cst"]
WORK = 2000


def fence(order, threads):
    return closing(CpuBackend().prepare(Case("a", "fence", {"backend": "cpu", "order": order, "threads": threads})))


def launch(cuda, wait):
    return closing(cuda.prepare(Case("a", "launch", {"backend": "cuda", "wait": wait})))


def once(subject, work=WORK):
    subject.reset(work)
    subject.run(work)


@needs_compiler
@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("order", ORDERS)
def test_every_order_verifies(order, threads):
    with fence(order, threads) as subject:
        assert sampling.measure(Case("a", "fence"), subject, rounds=1, work=WORK).verified
    assert subject.flags[:threads].tolist() == [WORK] * threads


@needs_compiler
@pytest.mark.skipif(not shutil.which("objdump"), reason="needs objdump")
@pytest.mark.parametrize("order", ORDERS)
def test_the_fence_is_in_the_code_where_the_processor_needs_one(order):
    with fence(order, 1) as subject:
        listing = subject.code().listing
    needed = order == "seq_cst" if platform.machine() == "x86_64" else order != "relaxed"
    assert listing
    assert bool(re.search(r"^(?:mfence|lock or|dmb)", listing, re.MULTILINE)) == needed


def test_reorderings_agree_with_the_definition():
    histories = [np.array(loads, np.int32) for loads in product(range(4), repeat=3) if sorted(loads) == list(loads)]
    for first, second in product(histories, repeat=2):
        missed = [any(first[i] <= j and second[j] <= i for j in range(3)) for i in range(3)]
        assert reorderings(first, second) == sum(missed)


@needs_compiler
def test_wrong_results_are_caught():
    with fence("seq_cst", 2) as subject:
        once(subject)
        subject.seen[:, :WORK] = np.arange(WORK)  # at each step both miss the other's store
        with pytest.raises(WrongResult, match="passed a store"):
            subject.verify(WORK)
        subject.seen[1, 9] = 3
        with pytest.raises(WrongResult, match="thread 1 did not load"):
            subject.verify(WORK)
        subject.reset(WORK)
        subject.run(WORK - 1)
        with pytest.raises(WrongResult, match="last store"):
            subject.verify(WORK)


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_launched_kernel_compiles_and_stores(architecture):
    pytest.importorskip("cupy", reason="compiling CUDA needs the cuda12 or cuda13 extra")
    from atomics.families.launch.cuda import KERNEL, compile_launch

    assert "STG" in compile_launch(architecture).code(KERNEL, atomic=False).listing


@pytest.mark.gpu
@pytest.mark.parametrize("wait", ["none", "stream", "device"])
def test_every_launch_runs_and_a_lost_one_is_caught(cuda, wait):
    with launch(cuda, wait) as subject:
        assert sampling.measure(Case("a", "launch"), subject, rounds=2).verified
        once(subject, 31)
        with pytest.raises(WrongResult, match="31 kernels ran, not 32"):
            subject.verify(32)


@pytest.mark.gpu
def test_a_synchronise_that_does_not_wait_is_caught(cuda):
    with launch(cuda, "stream") as subject:
        once(subject, 1)  # loading a kernel can wait for the GPU
        subject.wait = lambda: cuda.device.hold(0.1)
        once(subject, 1)
        with pytest.raises(WrongResult, match="still queued"):
            subject.verify(1)
