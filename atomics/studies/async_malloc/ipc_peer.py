"""The second process of a hand-over: `ipc_peer.py DEVICE TOKEN_BYTES HANDLE...`. It needs only the driver."""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

LAZY_ENABLE_PEER_ACCESS = 1


class Handle(ctypes.Structure):
    _fields_ = (("reserved", ctypes.c_ubyte * 64),)


class DriverError(Exception):
    """Its arguments are what failed and CUDA's code."""


class Driver:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")

    def call(self, function: str, *arguments: object) -> None:
        if code := getattr(self._library, function)(*arguments):
            name = c_char_p()
            self._library.cuGetErrorName(code, byref(name))
            error = f"{(name.value or b'an unnamed error').decode()} ({code})"
            raise DriverError(f"in the second process, {function.removesuffix('_v2')} returned {error}", code)

    def use_device(self, number: int) -> None:
        device, context = c_int(), c_void_p()
        self.call("cuInit", c_uint(0))
        self.call("cuDeviceGet", byref(device), c_int(number))
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)

    def reverse_token(self, handle: bytes, size: int) -> None:
        address, token = c_uint64(), ctypes.create_string_buffer(size)
        self.call("cuIpcOpenMemHandle_v2", byref(address), Handle.from_buffer_copy(handle), LAZY_ENABLE_PEER_ACCESS)
        self.call("cuMemcpyDtoH_v2", token, address, c_size_t(size))
        token.raw = token.raw[::-1]
        self.call("cuMemcpyHtoD_v2", address, token, c_size_t(size))
        self.call("cuCtxSynchronize")
        self.call("cuIpcCloseMemHandle", address)


def main(number: str, size: str, *handles: str) -> None:
    driver = Driver()
    answers: list[tuple[object, ...]] = []
    for handle in handles:
        try:
            driver.use_device(int(number))
            driver.reverse_token(bytes.fromhex(handle), int(size))
            answers.append((None, None))
        except DriverError as error:
            answers.append(error.args)
    print(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
