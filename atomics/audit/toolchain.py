"""A compiler, set up to turn a probe into machine code for one target."""

import platform
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from atomics.audit.cells import UNSAFE_FLAG
from atomics.codegen.listing import Functions, split_functions
from atomics.codegen.llvm import find_llvm_tool
from atomics.codegen.nvidia import find_tool
from atomics.errors import UserError
from atomics.model.targets import HOST, Target
from atomics.toolchain.logged import run_logged, version_in

DEFAULT_GPU, DEFAULT_AMD_GPU = "sm_90", "gfx90a"
_DEVICE_FLAG = re.compile("--(cuda-gpu-arch|offload-arch|amdgpu-target)=")


@dataclass(frozen=True)
class Request:
    """What the user chose, besides the library."""

    includes: Sequence[Path] = ()
    compiler: str | None = None
    flags: Sequence[str] = ()

    @property
    def host_compiler(self) -> str | None:
        return None if self.compiler is None or is_nvcc(self.compiler) else self.compiler

    @property
    def arguments(self) -> list[str]:
        return [*include_flags(self.includes), *self.flags]


@dataclass(frozen=True)
class Toolchain:
    """A compiler with its flags, for one architecture."""

    arch: str  # "host", or an architecture
    program: tuple[str, ...]
    flags: tuple[str, ...]  # they make it write a cubin for CUDA, and otherwise assembly
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def target(self) -> Target:
        return Target(self.arch)

    @property
    def gpu(self) -> bool:
        return self.target.on_device

    def version(self, log: Path) -> str:
        remedy = "install it, or name another with --compiler"
        text = run_logged(
            [*self.program, "--version"], log, what="the compiler", remedy=remedy, variables=self.variables
        )
        return version_in(text)

    def functions(self, output: Path) -> Functions:
        if not self.gpu:
            return split_functions(output.read_text(errors="replace"))
        if self.target.platform == "hip":  # a semicolon starts a comment, and YAML follows the code
            return split_functions(
                re.sub(";.*", "", output.read_text(errors="replace").partition(".amdgpu_metadata")[0])
            )
        # A toolkit's own disassembler reads the old architectures that a newer one has dropped.
        beside = shutil.which("nvdisasm", path=Path(self.program[0]).resolve().parent)
        command: list[str | Path] = [beside or find_tool("nvdisasm") or "nvdisasm", "-c", output]
        remedy = f"install an nvdisasm that reads {self.arch} (nvidia-cuda-nvdisasm has sm_75 and later)"
        return split_functions(run_logged(command, output.with_suffix(".sass"), what="disassembling", remedy=remedy))


def include_flags(folders: Sequence[Path]) -> list[str]:
    return [f"-I{folder.absolute()}" for folder in folders]


def is_nvcc(compiler: str) -> bool:
    return Path(compiler).name.startswith("nvcc")


def find_nvcc() -> str | None:
    return shutil.which("nvcc") or find_tool("nvcc")


def from_headers(arch: str, flags: Sequence[str], request: Request, *, cuda_headers: bool = False) -> Toolchain:
    """For a library that names no compiler. With `cuda_headers`, its host code needs nvcc too."""
    flags = ["-O3", "-DNDEBUG", *flags, *request.arguments]
    chosen = request.compiler if request.compiler and is_nvcc(request.compiler) else None
    if Target(arch).platform == "hip":
        return with_hip(arch, request.compiler, flags)
    if not Target(arch).on_device and not chosen and not cuda_headers:
        default = "c++" if arch in (HOST, platform.machine()) else f"{arch}-linux-gnu-g++"
        return with_compiler(arch, request.compiler or default, flags)
    nvcc = chosen or find_nvcc()
    if nvcc is None:
        raise UserError(f"--arch {arch}: nvcc was not found; put it on the PATH, or name it with --compiler")
    return with_nvcc(arch, nvcc, flags, request.host_compiler)


def with_compiler(arch: str, compiler: str, flags: Sequence[str], variables: dict[str, str] | None = None) -> Toolchain:
    """GCC, Clang and those that take the same flags."""
    if Target(arch).platform == "hip":
        return with_hip(arch, compiler, flags)
    if not Target(arch).on_device:
        mode = ["-S", *(["--cuda-host-only"] if any(_DEVICE_FLAG.match(flag) for flag in flags) else [])]
        mode += [f"--target={arch}-linux-gnu"] if arch != HOST and "clang" in Path(compiler).name else []
    else:
        flags = [flag for flag in flags if not flag.startswith("--cuda-gpu-arch")]
        mode = ["-c", "--cuda-device-only", f"--cuda-gpu-arch={arch}"]
    # Link-time optimisation would leave no machine code to read.
    return Toolchain(
        arch, (_located(compiler),), (*flags, "-w", "-g0", "-fno-lto", *_all_errors(compiler), *mode), variables or {}
    )


def with_hip(arch: str, compiler: str | None, flags: Sequence[str]) -> Toolchain:
    """hipcc, or Clang alone. Atomics need none of the device libraries, so any release of Clang will do."""
    if not (compiler := compiler or find_llvm_tool("clang++")):
        raise UserError(f"--arch {arch}: Clang was not found; install ROCm, or Debian's hipcc, or give --compiler")
    # Each cell is compiled with and without the one, and the other would leave no machine code to read.
    flags = [flag for flag in flags if flag not in (UNSAFE_FLAG, "-fgpu-rdc") and not _DEVICE_FLAG.match(flag)]
    mode = "-x", "hip", "-S", "--cuda-device-only", f"--offload-arch={arch}", "-nogpulib"
    return Toolchain(
        arch, (_located(compiler),), (*flags, "-w", "-g0", *_all_errors(compiler), *mode), {"HIP_PLATFORM": "amd"}
    )


def _all_errors(compiler: str) -> list[str]:
    """Clang stops after twenty, and each compilation would then rule out only so many cells."""
    return ["-ferror-limit=0"] if re.search("clang|hipcc|icpx", Path(compiler).name) else []


def with_nvcc(
    arch: str, nvcc: str, flags: Sequence[str], host_compiler: str | None, variables: dict[str, str] | None = None
) -> Toolchain:
    if not Target(arch).on_device:
        mode = ["-c", "-Xcompiler=-S,-g0,-fno-lto"]
    else:
        flags = [flag for flag in flags if not flag.startswith("-arch=")]
        mode = ["-cubin", f"-arch={arch}"]
    mode += ["-ccbin", _located(host_compiler)] if host_compiler else []
    common = ("-forward-unknown-to-host-compiler", "-x", "cu", "-w", "-Xcudafe=--error_limit=100000")
    return Toolchain(arch, (_located(nvcc),), (*common, *flags, *mode), variables or {})


def _located(compiler: str) -> str:
    if found := shutil.which(compiler):
        return str(Path(found).absolute())
    raise UserError(f"the compiler {compiler} was not found; install it, or name another with --compiler")
