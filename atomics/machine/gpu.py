"""What NVIDIA's driver says, asked without starting CUDA."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import Any, TypeVar

Answer = TypeVar("Answer")
OLDEST_IN_CUDA_13 = (7, 5)
NO_CUPY = "CUDA cases need CuPy"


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


def room_for_others(number: int) -> float:
    """The bytes that further processes could take on it: none if it serves one at a time, no limit without a GPU."""

    def room(nvml: Any) -> int:
        is_shared = nvml.nvmlDeviceGetComputeMode(handle := _handle(nvml, number)) == nvml.NVML_COMPUTEMODE_DEFAULT
        return int(nvml.nvmlDeviceGetMemoryInfo(handle).free) if is_shared else 0

    return _ask(room) or (0 if driver_version() else float("inf"))


def visible_count() -> int:
    present = _ask(lambda nvml: int(nvml.nvmlDeviceGetCount())) or 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")

    def is_one(name: str) -> bool:
        return int(name) < present if name.isdecimal() else name.startswith(("GPU-", "MIG-"))

    # CUDA reads the list as far as its first entry that is no GPU, such as -1.
    return present if visible is None else min(present, len([*takewhile(is_one, map(str.strip, visible.split(",")))]))


def cupy_extra() -> str | None:
    """The extra of this package whose CuPy suits the driver and every GPU."""
    newest_cuda = _ask(lambda nvml: int(nvml.nvmlSystemGetCudaDriverVersion()))
    if newest_cuda is None:
        return None
    kinds = _of_each(lambda nvml, gpu: tuple(nvml.nvmlDeviceGetCudaComputeCapability(gpu))).values()
    return "cuda13" if newest_cuda >= 13000 and all(kind >= OLDEST_IN_CUDA_13 for kind in kinds) else "cuda12"


def busy_devices() -> list[int]:
    """The numbers of the GPUs that are working for someone right now."""
    return [n for n, use in _of_each(lambda nvml, gpu: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu).items() if use > 5]


def _of_each(question: Callable[[Any, Any], Answer]) -> dict[int, Answer]:
    """By number, without the GPUs that do not tell, as one that is split by MIG does not tell its load."""

    def answers(nvml: Any) -> dict[int, Answer]:
        found = {}
        for number in range(nvml.nvmlDeviceGetCount()):
            with suppress(nvml.NVMLError):
                found[number] = question(nvml, nvml.nvmlDeviceGetHandleByIndex(number))
        return found

    return _ask(answers) or {}
