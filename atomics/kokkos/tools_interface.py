"""A Kokkos tool, loaded and called through its C ABI as Kokkos would."""

import atexit
import ctypes
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path

from atomics.errors import UserError
from atomics.kokkos.tool_variables import tool_setting

INTERFACE_VERSION = 20240906
# A device id is 8 bits of type, 7 of device and 17 of instance.
SERIAL, OPENMP, CUDA = (kind << 24 for kind in range(3))
DEVICE_SHIFT = 17
_LINK_MAP = 2  # RTLD_DI_LINKMAP
_Fence = ctypes.CFUNCTYPE(None, c_uint32)


class _Interface(ctypes.Structure):
    _fields_ = (("fence", _Fence), ("reserved", c_void_p * 31))


class _Space(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char * 64),)


class Tool:
    """`device` and `wait` are those of the case that is being measured."""

    def __init__(self, variable: str, libraries: str) -> None:
        self._libraries = [name for name in libraries.split(";") if name]
        self.device = SERIAL
        self.wait: Callable[[], object] = lambda: None
        self.requested_fences = 0
        self._fencing = self._used = False
        try:
            # Only the first: a tool such as the sampler loads the next itself.
            self._library = ctypes.CDLL(self._libraries[0], os.RTLD_NOW | os.RTLD_GLOBAL)
        except OSError as error:
            raise UserError(f"{variable}: cannot load the tool: {error}") from error
        hooks = ("init_library", "finalize_library", "push_profile_region", "allocate_data", "begin_fence")
        if not any(map(self.address, (*hooks, *(f"begin_parallel_{kind}" for kind in ("for", "reduce", "scan"))))):
            raise UserError(f"{variable}: {self._libraries[0]} is not a Kokkos tool: it has no kokkosp_ callback")

        self._call("init_library", 0, c_uint64(INTERFACE_VERSION), c_uint32(0), None)
        settings = (ctypes.c_bool * 256)(True)
        self._call("request_tool_settings", c_uint32(1), settings)
        self.requires_global_fencing = bool(settings[0])
        self._interface = _Interface(_Fence(self._requested_fence))
        # The struct goes by value, but tools from before April 2024 expect its address. Passing both serves either:
        # x86-64 puts the value on the stack whatever precedes it, and AArch64 passes so large a value by address.
        self._call("provide_tool_programming_interface", c_uint32(1), byref(self._interface), self._interface)
        words = (os.environ.get("KOKKOS_TOOLS_ARGS") or "atomics").split()  # Kokkos passes them just so, or its argv[0]
        self._call("parse_args", len(words), (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words)))
        atexit.register(self._finalize)

    def address(self, callback: str) -> int:
        """Zero if the tool does not have it."""
        return ctypes.cast(getattr(self._library, f"kokkosp_{callback}", None), c_void_p).value or 0  # type: ignore[arg-type]

    def environment(self) -> dict[str, str]:
        """The libraries that were really loaded, and the tools' numeric settings. No path of this machine."""
        names = []
        for path in filter(None, map(_loaded_file, self._libraries)):
            with path.open("rb") as file:
                names.append(f"{path.name} {hashlib.file_digest(file, 'sha256').hexdigest()[:12]}")
        settings = {
            f"${name}": value
            for name, value in os.environ.items()
            if name.startswith("KOKKOS_TOOLS_") and value.replace(".", "", 1).isdigit()
        }
        return {"kokkos tool": ", ".join(names), **settings}

    @contextmanager
    def region(self, name: str) -> Iterator[None]:
        self._used = True
        self._call("push_profile_region", name.encode())
        try:
            yield
        finally:
            self._call("pop_profile_region")

    @contextmanager
    def kernel(self, name: str) -> Iterator[None]:
        number = c_uint64()
        self._global_fence("begin_parallel_for")
        self._call("begin_parallel_for", name.encode(), c_uint32(self.device), byref(number))
        try:
            yield
            self._global_fence("end_parallel_for")
        finally:
            self._call("end_parallel_for", number)

    def fence(self, name: str) -> None:
        if self._fencing:  # the tool asked for a fence when it was told of one
            self.wait()
            return
        number, self._fencing = c_uint64(), True
        try:
            self._call("begin_fence", name.encode(), c_uint32(self.device), byref(number))
            self.wait()
            self._call("end_fence", number)
        finally:
            self._fencing = False

    def allocated(self, space: str, label: str, address: int, size: int) -> None:
        self._call("allocate_data", _Space(space.encode()), label.encode(), c_void_p(address), c_uint64(size))

    def freed(self, space: str, label: str, address: int, size: int) -> None:
        self._call("deallocate_data", _Space(space.encode()), label.encode(), c_void_p(address), c_uint64(size))

    def _global_fence(self, callback: str) -> None:
        if self.requires_global_fencing and self.address(callback):
            self.fence("atomics::global_fence")

    def _requested_fence(self, device: int) -> None:
        self.requested_fences += 1
        self.fence("atomics::tool_invoked_fence")

    def _call(self, callback: str, *arguments: object) -> None:
        if function := getattr(self._library, f"kokkosp_{callback}", None):
            function.restype = None
            function(*arguments)

    def _finalize(self) -> None:
        if self._used:  # or a process that only listed cases would leave an empty report behind
            self._call("finalize_library")


@cache
def current_tool() -> Tool | None:
    """Loaded once in a process. The tool may end the process instead of returning."""
    setting = tool_setting(os.environ)
    return Tool(*setting) if setting else None


def _loaded_file(name: str) -> Path | None:
    """The loader's own answer, because a bare name may be anywhere on its search path."""
    with suppress(OSError):
        handle = ctypes.CDLL(name, os.RTLD_NOW | os.RTLD_NOLOAD)._handle
        link_map = ctypes.POINTER(ctypes.c_char_p)()
        ctypes.CDLL(None).dlinfo(c_void_p(handle), _LINK_MAP, byref(link_map))
        return Path(os.fsdecode(link_map[1]))  # l_name
    return None
