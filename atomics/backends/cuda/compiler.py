"""CUDA source to a cached cubin and its SASS, through CuPy's NVRTC. Needs no GPU."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cupy.cuda import nvrtc

from atomics.codegen.classify import read_code
from atomics.codegen.listing import with_callees
from atomics.codegen.nvidia import disassemble, disassemblers
from atomics.model import Code
from atomics.toolchain.cache import cached
from atomics.toolchain.shipped import kernel_file


class CompileError(Exception):
    pass


@dataclass(frozen=True)
class Binary:
    """A cubin in the cache, with its disassembly beside it."""

    cubin: Path

    def code(self, kernel: str, *, atomic: bool = True) -> Code:
        functions = json.loads(self.cubin.with_suffix(".json").read_text())
        return read_code("sass", with_callees(functions, kernel) if kernel in functions else [], atomic=atomic)


def kernel_source(*names: str) -> str:
    """The named files, one after the other."""
    return "\n".join(kernel_file(name).read_text() for name in names)


def compile_source(source: str, architecture: int, **macros: object) -> Binary:
    options = (f"-arch=sm_{architecture}", "-std=c++17", *(f"-D{name}={value}" for name, value in macros.items()))

    def build(folder: Path) -> None:
        cubin = folder / "kernel.cubin"
        cubin.write_bytes(_compile(source, options))
        cubin.with_suffix(".json").write_text(json.dumps(disassemble(cubin)))

    return Binary(cached("cuda", [source, *options, _toolchain()], build) / "kernel.cubin")


def nvrtc_version() -> tuple[int, int]:
    major, minor = nvrtc.getVersion()
    return major, minor


@cache
def _toolchain() -> str:
    """NVRTC's version leaves out the patch level, so the loaded library's size stands in for it."""
    version = nvrtc_version()
    mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    sizes = sorted(Path(path).stat().st_size for path in mapped if "/libnvrtc.so" in path)
    return f"{version} {sizes} {disassemblers()}"


def _compile(source: str, options: tuple[str, ...]) -> bytes:
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, options)
        return bytes(nvrtc.getCUBIN(program)) + b"\0"  # CuPy takes the image's last byte for a string's end
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program).splitlines()
        raise CompileError(next((line for line in log if "error" in line), str(error))) from error
    finally:
        nvrtc.destroyProgram(program)
