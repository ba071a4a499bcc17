"""HIP's own atomic functions."""

import os
from pathlib import Path

from atomics.audit.cells import UNARY, Cell
from atomics.audit.libraries import Adapter, Library, find_header
from atomics.audit.toolchain import DEFAULT_AMD_GPU, Request, from_headers
from atomics.errors import UserError
from atomics.toolchain.headers import macros

_NAMES = {"inc": "Add", "dec": "Sub", "exchange": "Exch", "compare_exchange": "CAS"}


def open_hip(_: None, request: Request) -> Library:
    roots = filter(None, (os.environ.get("ROCM_PATH"), "/opt/rocm", "/usr"))
    header = find_header("hip/hip_version.h", [*request.includes, *(Path(root, "include") for root in roots)])
    if not (header or request.compiler):
        raise UserError("--hip: HIP's headers were not found; install ROCm or Debian's hipcc, or set ROCM_PATH")
    version = [macros(header).get(f"HIP_VERSION_{part}", "") for part in ("MAJOR", "MINOR", "PATCH")]
    return Library(
        name="HIP",
        environment={"hip": ".".join(version)} if header and not request.compiler else {},
        default_arch=DEFAULT_AMD_GPU,
        toolchain=lambda arch: from_headers(arch, ["-std=c++17"], request),
        prelude="#include <hip/hip_runtime.h>\n@PROBE@\n@TYPES@",
        spellings=_spellings,
        scopes=("device", "system"),
        platforms=("hip",),
    )


def _spellings(cell: Cell) -> list[str]:
    """atomicInc and atomicDec wrap at a limit, so a plain increment is an addition of 1."""
    action, form = cell.operation.action, cell.operation.form
    operands = "T(1)" if action in UNARY else "expected, v" if action == "compare_exchange" else "v"
    name = f"atomic{_NAMES.get(action, action.title())}{'_system' * (cell.scope == 'system')}"
    return [] if form == "new" else [f"{'*out = ' * (form == 'old')}{name}(p, {operands})"]


ADAPTER = Adapter("hip", "HIP", None, "HIP's own atomics. They are compiled, not timed.", open_hip, is_builtin=True)
