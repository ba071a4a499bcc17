"""libcu++'s `cuda::atomic_ref`. NVRTC compiles it, so no toolkit is needed."""

import sys
from pathlib import Path

from atomics.audit.cells import SYMBOLS, UNARY, Cell
from atomics.audit.libraries import ORDERS, SCOPES, Adapter, Library, header_folder, macros
from atomics.audit.toolchain import DEFAULT_GPU, Request, Toolchain, from_headers, include_flags
from atomics.errors import UserError
from atomics.model.targets import HOST

_PRELUDE = """
#include <cuda/atomic>
@PROBE@
template <class Real> using Complex = Pair<Real>;
"""


def open_libcudacxx(given: Path | None, request: Request) -> Library:
    below = ("cccl", "include", "include/cccl", "libcudacxx/include")
    folder = header_folder("cuda/atomic", given or _installed(), "--libcudacxx", below, request.includes)
    flags = ["-std=c++17", *include_flags([folder])]

    def toolchain(arch: str) -> Toolchain:
        if arch == HOST or request.compiler:
            return from_headers(arch, flags, request)
        nvrtc = (sys.executable, "-P", str(Path(__file__).parents[1] / "nvrtc.py"))
        return Toolchain(arch, nvrtc, (*flags, "-DNDEBUG", "-w", f"-arch={arch}", *request.arguments))

    return Library(
        name="libcu++",
        environment={"libcu++": _version(folder)},
        default_arch=HOST if request.host_compiler else DEFAULT_GPU,
        toolchain=toolchain,
        prelude=_PRELUDE,
        spellings=_spellings,
        orders=ORDERS,
        scopes=SCOPES,
    )


def _installed() -> Path:
    from cuda.pathfinder import find_nvidia_header_directory

    if found := find_nvidia_header_directory("cccl"):
        return Path(found)
    raise UserError("--libcudacxx: its headers were not found; pip install nvidia-cuda-cccl, or give their folder")


def _version(folder: Path) -> str:
    number = macros(folder / "cuda/std/__cccl/version.h").get("CCCL_VERSION", "")
    return f"{int(number[:-6])}.{int(number[-6:-3])}.{int(number[-3:])}" if number.isdigit() else "unknown"


def _spellings(cell: Cell) -> list[str]:
    action, form = cell.operation.action, cell.operation.form
    reference = f"cuda::atomic_ref<T, cuda::thread_scope_{cell.scope}>(*p)"
    order = f"cuda::std::memory_order_{cell.order}"
    if cell.ctype.size > 16 or (cell.ctype.kind == "composite" and action in SYMBOLS):
        return []  # atomic_ref takes no larger type, and has arithmetic only for numbers
    if action == "compare_exchange":
        return [f"{reference}.compare_exchange_strong(expected, v, {order}); *out = expected"]
    if form == "new":  # only the operators give the new value, and they take no order: they are seq_cst
        symbol = SYMBOLS.get(action)
        return (
            [f"*out = {symbol}{reference}" if action in UNARY else f"*out = {reference} {symbol} v"] if symbol else []
        )
    method = {"inc": "fetch_add", "dec": "fetch_sub", "exchange": "exchange"}.get(action, f"fetch_{action}")
    expression = f"{reference}.{method}({'T(1)' if action in UNARY else 'v'}, {order})"
    return [expression if form == "discard" else f"*out = {expression}"]


ADAPTER = Adapter("libcudacxx", "libcu++", None, "NVIDIA's wheel, or INCLUDE_DIR.", open_libcudacxx)
