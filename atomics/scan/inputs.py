"""The files that a scan is of, and the libraries that they link."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from atomics.codegen.binaries import elf
from atomics.codegen.binaries.elf import Elf, Unreadable
from atomics.codegen.binaries.images import is_binary, mapped
from atomics.errors import UserError

# The runtimes of the system, the compilers and the GPU drivers. Any other library is the user's to choose.
RUNTIME = re.compile(
    r"(?:ld-linux.*|lib(?:c|m|mvec|dl|rt|util|resolv|pthread|stdc\+\+|c\+\+(?:abi)?|gcc_s|unwind|gomp|omp|iomp5|atomic|gfortran|quadmath"
    r"|cuda|cudart|nvidia-ml|amdhip64|hsa-runtime64))\.so"
)
SYSTEM_FOLDERS = (
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/lib/{}-linux-gnu",
    "/lib/{}-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
)


def binaries_at(paths: Sequence[Path]) -> Iterator[tuple[Path, str | None]]:
    """Each with the reason why it cannot be read, if it lay in a folder. A file with several names counts once."""
    seen = set()
    for path in paths:
        try:
            found = list(_in_folder(path)) if path.is_dir() else [(path, None)] * (_is_file(path) and is_binary(path))
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error
        if not found:
            what = "the folder holds no" if path.is_dir() else "not a"
            raise UserError(f"{path}: {what} program, library, object, archive or GPU binary")
        for file, trouble in sorted(found, key=lambda each: each[0].is_symlink()):
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file, trouble


def linked_libraries(path: Path) -> dict[str, Path | None]:
    """Where the loader would find each, by the file and the environment. It is not asked, since it may run code."""
    data = mapped(path)
    with suppress(Unreadable):
        if data[:4] == elf.MAGIC and (file := Elf(data)).machine in (elf.X86_64, elf.AARCH64):
            lists = *file.dynamic("rpath"), os.environ.get("LD_LIBRARY_PATH", ""), *file.dynamic("runpath")
            origin, arch = str(path.resolve().parent), "x86_64" if file.machine == elf.X86_64 else "aarch64"
            folders = [
                re.sub(r"\$\{?ORIGIN\}?", lambda _: origin, each) for own in lists for each in own.split(":") if each
            ]
            folders += [origin, *(each.format(arch) for each in SYSTEM_FOLDERS)]
            names = (name for name in file.dynamic("needed") if not RUNTIME.match(name))
            return {n: next((Path(f, n) for f in folders if os.path.isfile(Path(f, n))), None) for n in names}  # noqa: PTH113
    return {}


def _is_file(path: Path) -> bool:
    path.stat()  # says why, if it is not there
    return path.is_file()


def _in_folder(folder: Path) -> Iterator[tuple[Path, str | None]]:
    closed: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=closed.append):
        folders.sort()
        for path in (Path(parent, name) for name in sorted(names)):
            try:
                if path.is_file() and is_binary(path):
                    yield path, None
            except OSError as error:
                closed.append(error)
    yield from ((Path(error.filename), f"{error.strerror}; get permission to read it") for error in closed)
