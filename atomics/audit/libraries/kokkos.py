"""Kokkos' atomic functions and atomic Views, from an installation or from a configured source tree."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from atomics.audit import toolchain as compilers
from atomics.audit.cells import SYMBOLS, UNARY, Cell
from atomics.audit.libraries import Adapter, Library, call, find_header, macros
from atomics.audit.toolchain import DEFAULT_AMD_GPU, DEFAULT_GPU, Request, Toolchain
from atomics.errors import UserError
from atomics.kokkos.configuration import HEADER, facts_of, gpu_of, version_of
from atomics.kokkos.installation import find_kokkos, is_only_configured
from atomics.model.targets import HOST, Target
from atomics.toolchain.headers import source_of

KOKKOS_HELP = "A Kokkos installation, or a build folder that CMake configured."
_HEADERS = ("Kokkos_Atomic.hpp", "Kokkos_Core.hpp")
_BELOW = ("", "include", "core/src", "tpls/desul/include", "tpls/mdspan/include")
_INSTALLED = ("lib*/cmake/Kokkos*/Kokkos*.cmake", "lib/*/cmake/Kokkos*/Kokkos*.cmake")
_OLD_NAMES = {"inc": "increment", "dec": "decrement"}
_PRELUDE = """
#if __has_include(<{header}>)
#include <{header}>
#else
#include <Kokkos_Core.hpp>
#endif
#define PROBE_VOLATILE
@PROBE@
#if __has_include(<Kokkos_Complex.hpp>)
#include <Kokkos_Complex.hpp>
template <class Real> using Complex = Kokkos::complex<Real>;
#else
template <class Real> using Complex = Pair<Real>;
#endif
"""
_VIEW = """
#if KOKKOS_VERSION >= 30600
// Where a platform has no such type, Kokkos gives the name to float.
template <class T> using Narrow = std::enable_if_t<sizeof(T) == 2, T>;
#define Half Narrow<Kokkos::Experimental::half_t>
#define BFloat Narrow<Kokkos::Experimental::bhalf_t>
#endif
template <class T, class Space>
using AtomicView = Kokkos::View<T, Space, Kokkos::MemoryTraits<Kokkos::Atomic | Kokkos::Unmanaged>>;
#ifdef PROBE_GPU
#define ELEMENT AtomicView<T, Kokkos::DefaultExecutionSpace::memory_space>(static_cast<T*>(p))()
#else  // on the host, making a View would bring its reference counting into the listing
#define ELEMENT (*reinterpret_cast<const AtomicView<T, Kokkos::HostSpace>*>(p))()
#endif
"""


def open_kokkos(prefix: Path, request: Request) -> Library:
    if is_only_configured(prefix):
        return _from_tree(source_of(prefix, "Kokkos") or prefix, replace(request, includes=[prefix, *request.includes]))
    installed = any(any(prefix.glob(pattern)) for pattern in _INSTALLED)
    is_tree = not installed and (request.includes or any((prefix / header).is_file() for header in _HEADERS))
    return _from_tree(prefix, request) if is_tree and prefix.is_dir() else _from_installation(prefix, request)


def _from_installation(prefix: Path, request: Request) -> Library:
    kokkos = find_kokkos(prefix)
    compiler, *flags = kokkos.compile_command
    flags = [*compilers.include_flags(request.includes), *flags, *request.flags]
    variables = {**os.environ, **kokkos.variables}

    def toolchain(arch: str) -> Toolchain:
        if not compilers.is_nvcc(compiler):
            return compilers.with_compiler(arch, request.compiler or compiler, flags, kokkos.variables)
        # nvcc_wrapper cannot write a cubin, so this calls the compilers that it would.
        nvcc = f"{variables['CUDA_ROOT']}/bin/nvcc" if variables.get("CUDA_ROOT") else compilers.find_nvcc() or "nvcc"
        nvcc = request.compiler if request.compiler and not request.host_compiler else nvcc
        host = request.host_compiler or variables.get("NVCC_WRAPPER_DEFAULT_COMPILER")
        return compilers.with_nvcc(arch, nvcc, flags, host, kokkos.variables)

    devices = kokkos.configuration["kokkos devices"].lower().split()
    return _library(kokkos.environment, devices, kokkos.gpu, toolchain)


def _from_tree(root: Path, request: Request) -> Library:
    own = [root / name for name in _BELOW if (root / name).is_dir()]
    own += [folder / "core/src" for folder in request.includes if (folder / "core/src").is_dir()]  # desul's Config.hpp
    folders = [*own, *request.includes]
    if not any(find_header(header, folders) for header in _HEADERS):
        raise UserError(f"--kokkos {root}: {_HEADERS[0]} is neither there nor in an --include folder")
    config = macros(find_header(HEADER, folders))
    if not config and find_header("Kokkos_Macros.hpp", folders):
        raise UserError(f"--kokkos {root}: no {HEADER}; run CMake on the tree, and give its build folder")
    cuda, standard = "KOKKOS_ENABLE_CUDA" in config, re.search(r"KOKKOS_ENABLE_CXX(\d\d)", " ".join(config))
    flags = [f"-std=c++{standard[1] if standard else 17}", *compilers.include_flags(own)]
    flags += ["-fopenmp"] if "KOKKOS_ENABLE_OPENMP" in config else []
    flags += ["--expt-extended-lambda"] if cuda else []
    flags += ["-rdc=true"] if "KOKKOS_ENABLE_CUDA_RELOCATABLE_DEVICE_CODE" in config else []
    return _library(
        {"kokkos": version_of(config) or "unknown", **facts_of(config)},
        [name.removeprefix("KOKKOS_ENABLE_").lower() for name in config] if config else None,
        gpu_of(config),
        lambda arch: compilers.from_headers(arch, flags, request, cuda_headers=cuda),
    )


def _library(
    environment: dict[str, str], devices: list[str] | None, gpu: str | None, toolchain: Callable[[str], Toolchain]
) -> Library:
    """With no configuration there are no `devices`, and any target may be tried."""

    def checked(arch: str) -> Toolchain:
        if Target(arch).on_device and devices is not None and (platform := Target(arch).platform) not in devices:
            raise UserError(f"--arch {arch}: this Kokkos was configured without {platform.upper()}; use --arch host")
        return toolchain(arch)

    defaults = {"cuda": DEFAULT_GPU, "hip": DEFAULT_AMD_GPU}
    default = next((gpu or arch for platform, arch in defaults.items() if platform in (devices or ())), HOST)
    unread = {"not audited": "SYCL's device code"} if "sycl" in (devices or ()) else {}
    return Library(
        name="Kokkos",
        environment=environment | unread,
        default_arch=default,
        toolchain=checked,
        prelude=_PRELUDE.format(header=_HEADERS[0]),
        spellings=_spellings,
        view_prelude=_PRELUDE.format(header=_HEADERS[1]) + _VIEW,
    )


def _spellings(cell: Cell) -> list[str]:
    operation = cell.operation
    if operation.form == "view":
        return [f"ELEMENT{SYMBOLS[operation.action]}{'' if operation.action in UNARY else ' v'}"]
    names = [operation.name]
    if operation.form == "discard":
        names.append(_OLD_NAMES.get(operation.action, f"fetch_{operation.action}"))
    return [call(f"Kokkos::atomic_{name}", cell) for name in names]


ADAPTER = Adapter("kokkos", "Kokkos", "PREFIX", KOKKOS_HELP, open_kokkos)
