"""C and C++ files of `native/` as cached shared libraries, for what Numba cannot express."""

import ctypes
import json
import os
import platform
import shutil
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from atomics.cache import cached
from atomics.codegen.binary import host_functions
from atomics.codegen.classify import read_code
from atomics.codegen.listing import with_callees
from atomics.model import Code
from atomics.tools import run_logged

_SOURCES = Path(__file__).with_name("native")


@dataclass(frozen=True)
class SharedLibrary:
    path: Path

    @cached_property
    def loaded(self) -> ctypes.CDLL:
        return ctypes.CDLL(str(self.path))

    def address(self, function: str) -> int:
        return ctypes.cast(getattr(self.loaded, function), ctypes.c_void_p).value or 0

    def code(self, function: str, *, atomic: bool = True) -> Code:
        functions = json.loads(self.path.with_suffix(".json").read_text())
        lines = with_callees(functions, function) if function in functions else []
        return read_code(platform.machine(), lines, atomic=atomic)


def find_compiler() -> str | None:
    return shutil.which(os.environ.get("CXX") or "c++")


def missing_compiler() -> str | None:
    """The reason to skip a case that needs one."""
    return None if find_compiler() else "needs a C++ compiler: install g++, or name one in CXX"


@cache
def build_library(*sources: str, flags: tuple[str, ...] = ()) -> SharedLibrary:
    """Each source is its own translation unit, and all are compiled as C++."""
    compiler = Path(find_compiler() or "c++").absolute()
    paths = [_SOURCES / source for source in sources]
    options = ["-std=c++17", "-O3", "-fPIC", "-shared", "-pthread", *flags, "-x", "c++"]

    def build(folder: Path) -> None:
        library, remedy = folder / "library.so", "name a C++17 compiler in CXX"
        command: list[str | Path] = [compiler, *options, *paths, "-o", library]
        run_logged(command, folder / "log.txt", what=f"compiling {sources[0]}", remedy=remedy)
        library.with_suffix(".json").write_text(json.dumps(host_functions(library)))

    program = compiler.resolve()
    toolchain = repr([program, program.stat().st_mtime, platform.machine(), shutil.which("objdump")])
    texts = [path.read_bytes() for path in (*paths, *sorted(_SOURCES.glob("*.hpp")))]
    return SharedLibrary(cached("native", [toolchain, *options, *texts], build) / "library.so")
