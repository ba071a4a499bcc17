"""NVRTC with a compiler's command line: `nvrtc.py FLAG... SOURCE -o CUBIN`. Its wheel holds only a library."""

import ctypes
import os
import sys
from pathlib import Path

from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib


def main(arguments: list[str]) -> int:
    try:
        nvrtc = ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path)
    except DynamicLibNotFoundError:
        print("error: NVRTC is missing (pip install nvidia-cuda-nvrtc-cu12)")
        return 1
    if arguments == ["--version"]:
        major, minor = ctypes.c_int(), ctypes.c_int()
        nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        print(f"NVRTC {major.value}.{minor.value}")
        return 0
    *flags, source, _, output = arguments
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), Path(source).read_bytes(), os.fsencode(source), 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*map(os.fsencode, flags)))
    sys.stdout.buffer.write(_fetch(nvrtc, program, "ProgramLog").rstrip(b"\0"))
    if status == 0:
        Path(output).write_bytes(_fetch(nvrtc, program, "CUBIN"))
    return int(status != 0)


def _fetch(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    nvrtc[f"nvrtcGet{what}"](program, buffer)
    return buffer.raw


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
