"""What NVIDIA's driver says, asked without starting CUDA."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

Answer = TypeVar("Answer")


def _ask(question: Callable[[Any], Answer]) -> Answer | None:
    """None where there is no driver, or it does not tell."""
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            return question(pynvml)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return None


def driver_version() -> str | None:
    return _ask(lambda nvml: str(nvml.nvmlSystemGetDriverVersion()))


def _handle(nvml: Any, number: int) -> Any:
    """Of the GPU that CUDA gives this number, on a node whose GPUs are in bus order or all alike."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    chosen = visible[number] if number < len(visible) and visible[number] else str(number)
    by_index = chosen.isdecimal()
    return nvml.nvmlDeviceGetHandleByIndex(int(chosen)) if by_index else nvml.nvmlDeviceGetHandleByUUID(chosen)


def name(number: int) -> str | None:
    return _ask(lambda nvml: str(nvml.nvmlDeviceGetName(_handle(nvml, number))))


def identity(number: int) -> str | None:
    """Equal for processes on one GPU. Its number is not: under Slurm's cgroups every task calls its own 0."""
    return _ask(lambda nvml: str(nvml.nvmlDeviceGetUUID(_handle(nvml, number))))


def is_shared(number: int) -> bool:
    """Whether several processes may hold it at once."""
    return bool(
        _ask(lambda nvml: nvml.nvmlDeviceGetComputeMode(_handle(nvml, number)) == nvml.NVML_COMPUTEMODE_DEFAULT)
    )


def visible_count() -> int:
    present = _ask(lambda nvml: int(nvml.nvmlDeviceGetCount())) or 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return present if visible is None else min(present, len([each for each in visible.split(",") if each]))


def cupy_extra() -> str | None:
    """The extra of this package whose CuPy suits the driver."""
    newest_cuda = _ask(lambda nvml: int(nvml.nvmlSystemGetCudaDriverVersion()))
    if newest_cuda is None:
        return None
    return "cuda13" if newest_cuda >= 13000 else "cuda12"


def busy_devices() -> list[int]:
    """The numbers of the GPUs that are working for someone right now."""

    def busy(nvml: Any) -> list[int]:
        handles = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
        return [number for number, gpu in enumerate(handles) if nvml.nvmlDeviceGetUtilizationRates(gpu).gpu > 5]

    return _ask(busy) or []
