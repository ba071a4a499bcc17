"""Kokkos' atomic functions and atomic Views, from an installation or from a configured source tree."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from atomics.audit import toolchain as compilers
from atomics.audit.cells import SYMBOLS, UNARY, Cell
from atomics.audit.libraries import Adapter, Library, call, find_header, macros
from atomics.audit.toolchain import DEFAULT_GPU, Request, Toolchain
from atomics.errors import UserError
from atomics.kokkos.installation import find_kokkos
from atomics.model.targets import HOST

KOKKOS_HELP = "A Kokkos installation; with --include, a source tree."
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
template <class T, class Space>
using AtomicView = Kokkos::View<T, Space, Kokkos::MemoryTraits<Kokkos::Atomic | Kokkos::Unmanaged>>;
#ifdef PROBE_GPU
#define ELEMENT AtomicView<T, Kokkos::CudaSpace>(static_cast<T*>(p))()
#else  // on the host, making a View would bring its reference counting into the listing
#define ELEMENT (*reinterpret_cast<const AtomicView<T, Kokkos::HostSpace>*>(p))()
#endif
"""


def open_kokkos(prefix: Path, request: Request) -> Library:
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

    gpu = f"sm_{kokkos.cuda_architecture}" if kokkos.cuda_architecture else DEFAULT_GPU
    return _library(kokkos.environment, gpu if "Cuda" in kokkos.spaces else HOST, toolchain, "Cuda" in kokkos.spaces)


def _from_tree(root: Path, request: Request) -> Library:
    own = [root / name for name in _BELOW if (root / name).is_dir()]
    folders = [*own, *request.includes]
    if not any(find_header(header, folders) for header in _HEADERS):
        raise UserError(f"--kokkos {root}: {_HEADERS[0]} is neither there nor in an --include folder")
    config = macros(find_header("KokkosCore_config.h", folders))
    if not config and find_header("Kokkos_Macros.hpp", folders):
        raise UserError(
            f"--kokkos {root}: no KokkosCore_config.h; run CMake on the tree, and --include its build folder"
        )
    names, cuda = " ".join(config), "KOKKOS_ENABLE_CUDA" in config
    standard = re.search(r"KOKKOS_ENABLE_CXX(\d\d)", names)
    gpu = re.search(r"KOKKOS_ARCH_(?:KEPLER|MAXWELL|PASCAL|VOLTA|TURING|AMPERE|ADA|HOPPER|BLACKWELL)(\d+)", names)
    flags = [f"-std=c++{standard[1] if standard else 17}", *compilers.include_flags(own)]
    flags += ["-fopenmp"] if "KOKKOS_ENABLE_OPENMP" in config else []
    flags += ["--expt-extended-lambda"] if cuda else []
    flags += ["-rdc=true"] if "KOKKOS_ENABLE_CUDA_RELOCATABLE_DEVICE_CODE" in config else []
    number = config.get("KOKKOS_VERSION", "")
    version = f"{number[:-4]}.{int(number[-4:-2])}.{number[-2:]}" if re.fullmatch(r"\d{5,}", number) else "unknown"
    return _library(
        {"kokkos": version},
        (f"sm_{gpu[1]}" if gpu else DEFAULT_GPU) if cuda else HOST,
        lambda arch: compilers.from_headers(arch, flags, request, cuda_headers=cuda),
        cuda or not config,
    )


def _library(environment: dict[str, str], default: str, toolchain: Callable[[str], Toolchain], cuda: bool) -> Library:
    def checked(arch: str) -> Toolchain:
        if arch != HOST and not cuda:
            raise UserError(f"--arch {arch}: this Kokkos was configured without CUDA; use --arch host")
        return toolchain(arch)

    return Library(
        name="Kokkos",
        environment=environment,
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
