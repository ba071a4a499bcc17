"""C and C++ files as cached shared libraries, for what Numba cannot express."""

import ctypes
import json
import os
import platform
import shutil
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from atomics.backends.cpu.team import TeamWorkload
from atomics.codegen.binary import host_functions
from atomics.codegen.classify import read_code
from atomics.codegen.listing import with_callees
from atomics.model import Code, Params
from atomics.toolchain.cache import cached
from atomics.toolchain.logged import run_logged
from atomics.toolchain.shipped import kernel_file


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
    paths = [kernel_file(source) for source in sources]
    options = ["-std=c++17", "-O3", "-fPIC", "-shared", "-pthread", *flags, "-x", "c++"]

    def build(folder: Path) -> None:
        library, remedy = folder / "library.so", "name a C++17 compiler in CXX"
        command: list[str | Path] = [compiler, *options, *paths, "-o", library]
        run_logged(command, folder / "log.txt", what=f"compiling {sources[0]}", remedy=remedy)
        library.with_suffix(".json").write_text(json.dumps(host_functions(library)))

    program = compiler.resolve()
    toolchain = repr([program, program.stat().st_mtime, platform.machine(), shutil.which("objdump")])
    texts = [path.read_bytes() for path in (*paths, *sorted(paths[0].parent.glob("*.hpp")))]
    return SharedLibrary(cached("native", [toolchain, *options, *texts], build) / "library.so")


class CppWorkload(TeamWorkload):
    """A team whose body is one function of a shared library."""

    _library: SharedLibrary
    _function: str

    @classmethod
    def unsupported(cls, backend: object, params: Params) -> str | None:
        return missing_compiler()

    def code(self) -> Code:
        return self._library.code(self._function, atomic=False)
