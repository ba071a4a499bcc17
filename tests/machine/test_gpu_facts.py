"""What is made of NVML's answers. They are scripted, since the GPUs in question are old, split or broken."""

import sys
from types import SimpleNamespace

import pytest

from atomics.backends.cuda import beyond_toolchain
from atomics.machine import gpu


class Refusal(Exception):
    pass


@pytest.fixture
def driver(monkeypatch):
    def load(handle):
        if handle == 0:
            raise Refusal
        return SimpleNamespace(gpu=90)

    nvml = SimpleNamespace(NVMLError=Refusal, nvmlInit=int, nvmlShutdown=int, nvmlDeviceGetCount=lambda: 2)
    vars(nvml).update(nvmlDeviceGetHandleByIndex=int, nvmlDeviceGetUtilizationRates=load)
    nvml.nvmlSystemGetCudaDriverVersion = lambda: 13000
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    return nvml


@pytest.mark.parametrize(("visible", "count"), [("-1", 0), ("", 0), ("1,-1,0", 1), ("0,1", 2), ("7", 0), ("GPU-a", 1)])
def test_visible_gpus_end_at_the_first_that_is_none(driver, monkeypatch, visible, count):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpu.visible_count() == count


def test_a_gpu_that_does_not_tell_its_load_hides_no_other(driver):
    assert gpu.busy_devices() == [1]


@pytest.mark.parametrize(("capability", "extra"), [((7, 0), "cuda12"), ((7, 5), "cuda13")])
def test_an_old_gpu_under_a_new_driver_gets_cuda_12(driver, capability, extra):
    driver.nvmlDeviceGetCudaComputeCapability = lambda _: capability
    assert gpu.cupy_extra() == extra


def test_a_gpu_beyond_the_toolchain_is_named_with_the_remedy():
    assert all(word in beyond_toolchain("V100", 70, "13.0") for word in ("V100", "sm_70", "[cuda12]"))
    assert beyond_toolchain("V100", 70, "12.9") is beyond_toolchain("T4", 75, "13.0") is None
