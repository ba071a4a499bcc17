"""desul's free functions."""

from pathlib import Path

from atomics.audit.cells import Cell
from atomics.audit.libraries import ORDERS, SCOPES, Adapter, Library, call, find_header, header_folder, macros
from atomics.audit.toolchain import (
    DEFAULT_AMD_GPU,
    DEFAULT_GPU,
    Request,
    Toolchain,
    find_nvcc,
    from_headers,
    include_flags,
)
from atomics.errors import UserError
from atomics.model.targets import HOST, Target
from atomics.toolchain.cache import cached

_CONFIG = "desul/atomics/Config.hpp"
_CUDA, _HIP = "DESUL_ATOMICS_ENABLE_CUDA", "DESUL_ATOMICS_ENABLE_HIP"
_SCOPES = {"block": "Core", "device": "Device", "system": "Node"}
_PRELUDE = """
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#include <desul/atomics.hpp>
@PROBE@
@TYPES@
"""


def open_desul(given: Path, request: Request) -> Library:
    folder = header_folder("desul/atomics.hpp", given, "--desul", ("include", "atomics/include"), request.includes)
    config = find_header(_CONFIG, [folder, *request.includes])
    configured = macros(config)
    cuda = config is None or _CUDA in configured

    def toolchain(arch: str) -> Toolchain:
        needed = f"DESUL_ATOMICS_ENABLE_{(platform := Target(arch).platform.upper())}"
        if Target(arch).on_device and config and needed not in configured:
            raise UserError(f"--arch {arch}: {config} does not enable {platform}; use --arch host")
        flags = ["-std=c++17", *include_flags([folder] if config else [folder, _default_config()])]
        flags += ["-rdc=true"] if platform == "CUDA" and f"{_CUDA}_SEPARABLE_COMPILATION" in configured else []
        return from_headers(arch, flags, request)

    gpu = cuda and not request.host_compiler and (request.compiler or find_nvcc())
    options = " ".join(sorted(name for name in configured if "_ENABLE_" in name)) or "none"
    return Library(
        name="desul",
        environment={"desul options": options if config else "unconfigured"},
        default_arch=DEFAULT_GPU if gpu else DEFAULT_AMD_GPU if _HIP in configured else HOST,
        toolchain=toolchain,
        prelude=_PRELUDE,
        spellings=_spellings,
        orders=ORDERS,
        scopes=SCOPES,
    )


def _default_config() -> Path:
    """A source tree lacks the header that CMake writes. It only says which backends are on."""
    text = f"#ifdef __CUDACC__\n#define {_CUDA}\n#elif defined(__HIP__)\n#define {_HIP}\n#endif\n"

    def write(folder: Path) -> None:
        (folder / _CONFIG).parent.mkdir(parents=True)
        (folder / _CONFIG).write_text(text)

    return cached("desul", [text], write)


def _spellings(cell: Cell) -> list[str]:
    order = cell.order.title().replace("_", "")
    tags = f"desul::MemoryOrder{order}()", f"desul::MemoryScope{_SCOPES[cell.scope]}()"
    names = [cell.operation.name, *([f"fetch_{cell.operation.action}"] if cell.operation.form == "discard" else [])]
    return [call(f"desul::atomic_{name}", cell, *tags) for name in names]


ADAPTER = Adapter("desul", "desul", "INCLUDE_DIR", "desul's headers.", open_desul)
