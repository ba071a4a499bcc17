"""The control for cases that run on a GPU."""

import cupy
import numpy as np

from atomics.backends.cuda.device import Device
from atomics.backends.workload import Workload
from atomics.errors import WrongResult

MULTIPLIER = 69069


class Clock(Workload):
    """Multiplications that wait for each other: the clock rate, and any time that another program takes."""

    least_work = most_work = 1 << 18

    def __init__(self, device: Device) -> None:
        self._device = device
        self._product = cupy.zeros(1, np.uint32)

    def run(self, work: int) -> float:
        arguments = self._product, np.uint32(MULTIPLIER), np.uint32(work)
        return self._device.time(lambda: self._device.support("chain")((1,), (1,), arguments))

    def verify(self, work: int) -> None:
        if self._product.get()[0] != pow(MULTIPLIER, work, 1 << 32):
            raise WrongResult("the control's product is wrong")
