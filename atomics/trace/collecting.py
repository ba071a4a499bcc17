"""The library that a traced program loads: building it, and the variables that have it loaded."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from atomics.errors import UserError
from atomics.kokkos.tool_variables import VARIABLES, tool_setting
from atomics.machine import gpu
from atomics.runner.program import Command
from atomics.toolchain.cache import cached
from atomics.toolchain.logged import run_logged

SOURCES = Path(__file__).with_name("collector")
LIBRARY = "libatomics-collector.so"
INJECTION = "CUDA_INJECTION64_PATH"
# Kokkos 3 reads only the old variable, and Kokkos 4 warns of it.
OLD_VARIABLE_WARNING = b"environment variable 'KOKKOS_PROFILE_LIBRARY' is deprecated"
_TOOL_FLAG = re.compile(r"(--kokkos-tools-lib(?:s|rary)=)(.+)")
_WHEELS = (  # for each major version of CUDA: CUPTI, then the headers that it includes
    ("nvidia-cuda-cupti", "nvidia-cuda-runtime", "nvidia-cuda-crt"),
    ("nvidia-cuda-cupti-cu12", "nvidia-cuda-runtime-cu12", "nvidia-cuda-nvcc-cu12"),
)
_HEADERS = "cupti_activity.h", "cuda.h", "crt/host_defines.h"


class Cupti(NamedTuple):
    library: Path
    includes: list[Path]


@dataclass(frozen=True)
class Collecting:
    """A command that loads the collector, and what it will not record."""

    command: Command
    recorded: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def collecting(command: Command) -> Collecting:
    environment = {**os.environ, **command.variables}
    theirs = next((flag[2] for word in command.words if (flag := _TOOL_FLAG.fullmatch(word))), None)
    theirs = (theirs or (tool_setting(environment) or ("", ""))[1]).strip("; ")
    cupti, gaps = None, []
    if gpu.driver_version():
        if environment.get(INJECTION):
            gaps.append(f"CUDA is not recorded, as another tool has set {INJECTION}")
        elif not (cupti := find_cupti()):
            gaps.append(f"CUDA is not recorded without CUPTI; install the extra {gpu.cupy_extra()}, or set CUDA_HOME")
    try:
        library = str(build_collector(cupti, chained=bool(theirs)))
    except UserError as error:
        return Collecting(command, gaps=[f"Kokkos and CUDA are not recorded: {error}"])
    tools = ";".join(filter(None, (library, theirs)))
    variables = dict.fromkeys(VARIABLES, tools) | {"ATOMICS_NEXT_TOOL": theirs.partition(";")[0]}
    variables |= {INJECTION: library, "ATOMICS_CUPTI": str(cupti.library)} if cupti else {}
    words = [flag[1] + tools if (flag := _TOOL_FLAG.fullmatch(word)) else word for word in command.words]
    traced = replace(command, words=words, variables={**command.variables, **variables})
    return Collecting(traced, ["kokkos", *["cuda"] * bool(cupti)], gaps)


def build_collector(cupti: Cupti | None, *, chained: bool = False) -> Path:
    """It is C, so that it brings no second C++ runtime into the program."""
    if not (compiler := shutil.which(os.environ.get("CC") or "cc")):
        raise UserError("the collector needs a C compiler; install gcc, or name one in CC")
    sources = [SOURCES / name for name in ("tally.c", "kokkos.c", *["cuda.c"] * bool(cupti))]
    flags = ["-O2", "-fPIC", "-shared", "-fvisibility=hidden", "-pthread", *["-DCHAINED"] * chained]
    flags += [f"-I{folder}" for folder in (cupti.includes if cupti else ())]

    def build(folder: Path) -> None:
        command: list[str | Path] = [compiler, *flags, *sources, "-o", folder / LIBRARY, "-ldl", "-Wl,-z,nodelete"]
        run_logged(command, folder / "log.txt", what="building the collector", remedy="name a C compiler in CC")

    texts = [path.read_bytes() for path in (*sources, SOURCES / "tally.h")]
    return cached("collector", [compiler, platform.machine(), *platform.libc_ver(), *flags, *texts], build) / LIBRARY


def find_cupti() -> Cupti | None:
    """From NVIDIA's wheels or a toolkit. One that is newer than the driver would not start."""
    newest = 12 if gpu.cupy_extra() == "cuda12" else 99
    for folders in _header_folders():
        includes = [next((each for each in folders if (each / name).exists()), None) for name in _HEADERS]
        if all(includes) and includes[0]:
            libraries = (
                path for where in ("lib*", "lib/*") for path in includes[0].parent.glob(f"{where}/libcupti.so.1?")
            )
            if library := next((path for path in libraries if int(path.suffix[1:]) <= newest), None):
                return Cupti(library, list(dict.fromkeys(filter(None, includes))))
    return None


def _header_folders() -> Iterator[list[Path]]:
    nvcc = shutil.which("nvcc")
    roots = (
        *map(os.environ.get, ("CUDA_HOME", "CUDA_PATH")),
        nvcc and Path(nvcc).resolve().parents[1],
        "/usr/local/cuda",
    )
    toolkits = [[Path(root, "extras/CUPTI/include"), Path(root, "include")] for root in roots if root]
    for names in _WHEELS:
        folders: list[Path] = []
        for name in names:
            with suppress(metadata.PackageNotFoundError):
                folders += Path(str(metadata.distribution(name).locate_file("nvidia"))).glob(
                    "cuda_*/include" if name.endswith("cu12") else "cu1?/include"
                )
        yield folders + [folder for toolkit in toolkits for folder in toolkit] * bool(folders)
    yield from toolkits
