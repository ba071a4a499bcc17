"""A user's Kokkos, as CMake's find_package describes it: its compiler, flags and configuration."""

import json
import os
import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import msgspec

from atomics.errors import UserError
from atomics.kokkos.configuration import HEADER, facts_of, gpu_of, version_of
from atomics.toolchain.cache import cached
from atomics.toolchain.headers import macros, source_of
from atomics.toolchain.logged import run_logged, version_in

_FINDER = Path(__file__).with_name("finder")
_CONFIG_FOLDERS = ("", "lib*/cmake/Kokkos*/", "lib/*/cmake/Kokkos*/", "cmake/Kokkos*/", "share/cmake/Kokkos*/")
_VARIABLES = ("PATH", "CXX", "CXXFLAGS", "LDFLAGS", "CUDA_ROOT", "CUDAToolkit_ROOT", "NVCC_WRAPPER_DEFAULT_COMPILER")
_SPACES = ("Serial", "OpenMP", "Threads", "Cuda")


@dataclass(frozen=True)
class Installation:
    """What it takes to compile and link against one Kokkos."""

    version: str
    spaces: tuple[str, ...]
    compile_command: tuple[str, ...]  # the compiler and its flags, with no source or output
    link_arguments: tuple[str, ...]
    variables: dict[str, str]  # for the compiler's environment
    cuda_architecture: int | None
    configuration: dict[str, str]
    gpu: str | None = None  # such as sm_90 or gfx90a

    @cached_property
    def compiler_version(self) -> str:
        def ask(folder: Path) -> None:
            command = [self.compile_command[0], "--version"]
            remedy = "load the compiler that Kokkos was built with"
            text = run_logged(command, folder / "log.txt", what="the compiler", remedy=remedy, variables=self.variables)
            (folder / "version").write_text(version_in(text))

        return (cached("compiler", self._toolchain, ask) / "version").read_text()

    @property
    def environment(self) -> dict[str, str]:
        return {"kokkos": self.version, "kokkos compiler": self.compiler_version, **self.configuration}

    @cached_property
    def fingerprint(self) -> list[str]:
        """Changes when the flags, a compiler, a header or a library does, even under the same path."""
        arguments = [*self.compile_command, *self.link_arguments]
        headers = [file for folder in _kokkos_headers(self.compile_command) for file in sorted(folder.rglob("*"))]
        return [*arguments, *self._toolchain, *_stamps([*headers, *map(Path, self.link_arguments)])]

    @property
    def _toolchain(self) -> list[str]:
        """A wrapper stays the same when the compilers behind it change, so they are stamped too."""
        variables = os.environ | self.variables
        behind = [variables.get("NVCC_WRAPPER_DEFAULT_COMPILER", "g++"), "nvcc"]
        found = [shutil.which(name, path=variables.get("PATH")) for name in (self.compile_command[0], *behind)]
        return [self.compile_command[0], *_stamps([Path(path) for path in found if path])]


def is_only_configured(folder: Path) -> bool:
    """A build folder, and no installation."""
    return bool(source_of(folder, "Kokkos")) and (folder / HEADER).is_file()


@cache
def find_kokkos(prefix: Path) -> Installation:
    if not prefix.is_dir():
        raise UserError(f"--kokkos {prefix}: no such folder; give the CMAKE_INSTALL_PREFIX of a Kokkos")
    root = prefix.resolve()
    configs = sorted(path for folder in _CONFIG_FOLDERS for path in root.glob(f"{folder}Kokkos*.cmake"))
    configs += [*root.glob(f"include/{HEADER}"), *root.glob(f"include/*/{HEADER}")]
    key = [str(root), *_stamps([*configs, *Path(__file__).parent.glob("*.py"), *_FINDER.iterdir()])]
    key += [os.environ.get(name, "") for name in _VARIABLES]

    def describe(folder: Path) -> None:
        (folder / "installation.json").write_bytes(msgspec.json.encode(_describe(root, folder)))

    try:
        described = cached("kokkos", key, describe) / "installation.json"
    except UserError as error:
        raise UserError(f"--kokkos {prefix}: {error}") from error
    return msgspec.json.decode(described.read_bytes(), type=Installation)


def _describe(prefix: Path, folder: Path) -> Installation:
    facts, flags, libraries = _configure(prefix, folder, "default")
    theirs, kind = facts["Kokkos_CXX_COMPILER"], facts["Kokkos_CXX_COMPILER_ID"]
    variables: dict[str, str] = {}
    if kind == "NVIDIA":
        compiler, variables = _nvcc_wrapper(prefix, facts)
        if " " in str(prefix):  # nvcc_wrapper splits its arguments at spaces
            (folder / "prefix").symlink_to(prefix)
            flags, libraries = ([w.replace(str(prefix), str(folder / "prefix")) for w in x] for x in (flags, libraries))
    else:
        if theirs != facts["CMAKE_CXX_COMPILER"]:
            # A packaged Kokkos may name a wrapper, such as mpicxx, that is not installed with it.
            with suppress(UserError):
                facts, flags, libraries = _configure(prefix, folder, "own", f"-DCMAKE_CXX_COMPILER={theirs}")
        compiler = facts["CMAKE_CXX_COMPILER"]
        if compiler != theirs and kind not in ("", facts["CMAKE_CXX_COMPILER_ID"]):
            raise UserError(f"its compiler {theirs} does not run; set CXX to a {kind} one; full log: {_log(folder)}")
    config = macros(next((each / HEADER for each in _kokkos_headers(flags) if (each / HEADER).exists()), None))
    flagged = re.search(r"(?:-arch|--cuda-gpu-arch)=(sm_\d+)", " ".join(flags))
    gpu = flagged[1] if flagged else gpu_of(config)
    if (
        kind == "NVIDIA" and not flagged
    ):  # built with CUDA as a language of CMake's, whose flags a C++ target never sees
        flags += ["-extended-lambda", *([f"-arch={gpu}"] if gpu else [])]
        flags += ["-rdc=true"] * ("KOKKOS_ENABLE_CUDA_RELOCATABLE_DEVICE_CODE" in config)
    devices = facts["Kokkos_DEVICES"].upper().replace("PTHREAD", "THREADS").split(";")
    lists = {
        f"kokkos {name.lower()}": " ".join(sorted(facts[f"Kokkos_{name}"].split(";"))) or "none"
        for name in ("DEVICES", "ARCH", "OPTIONS")
    }
    return Installation(
        version=version_of(config) or facts["Kokkos_VERSION"] or "unknown",  # inside Trilinos it tells CMake none
        spaces=tuple(space for space in _SPACES if space.upper() in devices),
        compile_command=(compiler, *flags),
        link_arguments=tuple(libraries),
        variables=variables,
        cuda_architecture=int(gpu[3:]) if gpu and gpu.startswith("sm_") else None,
        configuration=lists | facts_of(config) | {"kokkos flags": " ".join(flag for flag in flags if "/" not in flag)},
        gpu=gpu,
    )


def _configure(prefix: Path, folder: Path, name: str, *options: str) -> tuple[dict[str, str], list[str], list[str]]:
    """Kokkos' variables, and the arguments for compiling and for linking."""
    build = folder / name
    api = build / ".cmake/api/v1"
    (api / "query").mkdir(parents=True)
    (api / "query/codemodel-v2").touch()
    command = ["cmake", f"-S{_FINDER}", f"-B{build}", f"-DATOMICS_KOKKOS={prefix}", "-DCMAKE_BUILD_TYPE=Release"]
    remedy = "give the CMAKE_INSTALL_PREFIX of a Kokkos, and put make and the toolchain that built it on the PATH"
    if not shutil.which("cmake"):
        remedy = "install CMake (pip install cmake)"
    command += [f"-DKokkos_DIR={config.parent}" for config in prefix.glob("lib64/cmake/Kokkos/KokkosConfig.cmake")]
    run_logged([*command, *options], _log(folder), what="finding it", remedy=remedy)

    target = json.loads(next(api.glob("reply/target-program-*.json")).read_text())
    group = target["compileGroups"][0]
    flags = [word for part in group.get("compileCommandFragments", []) for word in shlex.split(part["fragment"])]
    flags += [f"-D{entry['define']}" for entry in group.get("defines", [])]
    flags += [f"-I{os.path.normpath(entry['path'])}" for entry in group.get("includes", [])]
    libraries = [word for part in target["link"]["commandFragments"] for word in shlex.split(part["fragment"])]
    facts = dict(line.split("=", 1) for line in (build / "facts.txt").read_text().splitlines())
    # The driver's stub serves for linking. Found at run time, it would hide the real driver.
    libraries = [re.sub(r"(?<=[,:])[^,:]*/stubs:|:[^:]*/stubs$", "", word) for word in libraries if word not in flags]
    return facts, flags, libraries


def _nvcc_wrapper(prefix: Path, facts: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The wrapper, with the toolkit and the host compiler that the installation was built with."""
    theirs, variables = Path(facts["Kokkos_CXX_COMPILER"]), {}
    wrappers = [prefix / "bin/nvcc_wrapper"]
    if theirs.name == "nvcc_wrapper":
        wrappers.append(theirs)
    elif theirs.exists() and "mpi" not in theirs.name:  # which would call nvcc_wrapper again, by OMPI_CXX or the like
        variables["NVCC_WRAPPER_DEFAULT_COMPILER"] = str(theirs)
    if facts["CUDAToolkit_BIN_DIR"]:
        tools = Path(facts["CUDAToolkit_BIN_DIR"], "nvcc").resolve().parent
        variables |= {"CUDA_ROOT": str(tools.parent), "PATH": f"{tools}:{os.environ.get('PATH', '')}"}
    if not (wrapper := next(filter(Path.exists, wrappers), None)):
        raise UserError(f"it was built with nvcc, but {wrappers[0]} is missing; install Kokkos again")
    return str(wrapper), variables


def _kokkos_headers(flags: list[str] | tuple[str, ...]) -> list[Path]:
    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    return [folder for folder in folders if any(folder.glob("Kokkos*")) or (folder / "desul").is_dir()]


def _stamps(paths: list[Path]) -> list[str]:
    return [f"{path} {(stat := path.stat()).st_size} {stat.st_mtime_ns}" for path in paths if path.is_file()]


def _log(folder: Path) -> Path:
    return folder / "log.txt"
