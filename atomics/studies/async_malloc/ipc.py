"""Hand device memory to a second process through CUDA IPC, as CUDA-aware MPI does within a node."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from cupy.cuda import runtime

from atomics.backends.cuda.device import Device
from atomics.model import Check
from atomics.studies.async_malloc import OPTION, VARIANTS
from atomics.studies.async_malloc.kokkos_allocator import KokkosAllocator, is_pooled

SIZE = 2 << 20
TOKEN_BYTES = 16
PEER_SECONDS = 20
PEER = Path(__file__).with_name("ipc_peer.py")


@dataclass(frozen=True)
class Handover:
    """Whether a second process could use one allocator's memory."""

    source: str  # the call that gave the memory
    failure: str | None = None
    code: int | None = None  # CUDA's, where a call failed

    @property
    def shared(self) -> bool:
        return self.failure is None

    def __str__(self) -> str:
        if self.shared:
            return f"shared {self.source} memory with a second process"
        return f"failed for {self.source} memory: {self.failure}"


@cache
def handovers(device: Device) -> dict[str, Handover]:
    """For each of Kokkos' variants that the device has. One second process serves them all, and has ended on return."""
    results: dict[str, Handover] = {}
    offers: dict[str, tuple[int, bytes, bytes]] = {}
    with ExitStack() as undo:
        for variant in VARIANTS if device.has_memory_pools else ("off",):
            source = step = "cudaMallocAsync" if is_pooled(variant, SIZE) else "cudaMalloc"
            try:
                allocator = KokkosAllocator(device, variant, SIZE, undo)
                address, token = allocator.allocate(), os.urandom(TOKEN_BYTES)
                undo.callback(allocator.free, address)
                step = "cudaMemcpy"
                _write(address, token)
                step = "cudaIpcGetMemHandle"
                offers[variant] = address, token, runtime.ipcGetMemHandle(address)
                results[variant] = Handover(source)
            except runtime.CUDARuntimeError as error:
                name = str(error).partition(":")[0]
                results[variant] = Handover(source, f"{step} returned {name} ({error.status})", int(error.status))
        answers = ask_peer(device.number, [handle for _, _, handle in offers.values()]) if offers else []
        for (variant, (address, token, _)), (failure, code) in zip(offers.items(), answers, strict=True):
            if failure is None and _read(address) != token[::-1]:
                failure = "the second process opened it, but what it wrote did not arrive"
            results[variant] = replace(results[variant], failure=failure, code=code)
    return results


def check(device: Device) -> Check:
    """The line for `atomics doctor`."""
    results = handovers(device)
    detail = "; ".join(dict.fromkeys(map(str, results.values())))
    if not results["off"].shared:
        return Check("cuda ipc", "missing", detail, "if MPI fails on device buffers here, turn its CUDA IPC off")
    if all(result.shared for result in results.values()):
        return Check("cuda ipc", "ok", detail)
    remedy = f"for MPI that uses CUDA IPC, build Kokkos with {OPTION}"
    return Check("cuda ipc", "ok", detail, remedy)


def ask_peer(device_number: int, handles: list[bytes]) -> list[tuple[str | None, int | None]]:
    """For each handle, what failed and CUDA's code for that. The peer reverses the token that it finds."""
    command = [sys.executable, "-I", "-S", str(PEER), str(device_number), str(TOKEN_BYTES), *map(bytes.hex, handles)]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PEER_SECONDS)
    except subprocess.TimeoutExpired:
        failure = f"the second process did not answer in {PEER_SECONDS} s"
    except OSError as error:
        failure = f"the second process did not start: {error.strerror}"
    else:
        if done.returncode == 0:
            return [(failure, code) for failure, code in json.loads(done.stdout.splitlines()[-1])]
        failure = ": ".join([f"the second process ended with status {done.returncode}", *done.stderr.splitlines()[-1:]])
    return [(failure, None)] * len(handles)


def _write(address: int, token: bytes) -> None:
    host = np.frombuffer(token, np.uint8)
    runtime.memcpy(address, host.ctypes.data, host.size, runtime.memcpyHostToDevice)
    runtime.deviceSynchronize()


def _read(address: int) -> bytes:
    host = np.zeros(TOKEN_BYTES, np.uint8)
    runtime.memcpy(host.ctypes.data, address, host.size, runtime.memcpyDeviceToHost)
    return host.tobytes()
