"""RAJA's atomic functions and `AtomicRef`, under the policy that it chooses for each target."""

from pathlib import Path

from atomics.audit.cells import SYMBOLS, UNARY, Cell
from atomics.audit.libraries import Adapter, Library, find_header, header_folder
from atomics.audit.toolchain import DEFAULT_AMD_GPU, DEFAULT_GPU, Request, Toolchain, from_headers, include_flags
from atomics.errors import UserError
from atomics.model.targets import HOST, Target
from atomics.toolchain.headers import macros, source_of

_CONFIG = "RAJA/config.hpp"
_BELOW = ("include", "tpl/camp/include", "tpl/desul/atomics/include", "tpl/cub", "tpl/rocPRIM/rocprim/include")
_NAMES = {"compare_exchange": "CAS"}
_PRELUDE = "#include <RAJA/RAJA.hpp>\n@PROBE@\n@TYPES@"


def open_raja(given: Path, request: Request) -> Library:
    source = source_of(given, "RAJA") or given
    header_folder("RAJA/pattern/atomic.hpp", source, "--raja", ("include",), request.includes)
    roots = dict.fromkeys([source, given, *request.includes])
    folders = [folder for root in roots for name in ("", *_BELOW) if (folder := root / name).is_dir()]
    if not (config := macros(find_header(_CONFIG, folders))):
        raise UserError(f"--raja {given}: no {_CONFIG}; run CMake on the tree, and give its build folder")
    cuda, hip = "RAJA_ENABLE_CUDA" in config, "RAJA_ENABLE_HIP" in config
    flags = ["-std=c++17", *include_flags(folders), *["-fopenmp"] * ("RAJA_ENABLE_OPENMP" in config)]

    def toolchain(arch: str) -> Toolchain:
        if (platform := Target(arch).platform.upper()) != HOST.upper() and f"RAJA_ENABLE_{platform}" not in config:
            raise UserError(f"--arch {arch}: this RAJA was configured without {platform}; use --arch host")
        extra = ["--expt-extended-lambda", "--expt-relaxed-constexpr", f"-arch={DEFAULT_GPU}"] * cuda
        return from_headers(arch, [*flags, *extra], request, cuda_headers=cuda)

    version = ".".join(config.get(f"RAJA_VERSION_{part}", "0") for part in ("MAJOR", "MINOR", "PATCHLEVEL"))
    options = " ".join(sorted(name for name in config if name.startswith("RAJA_ENABLE_"))) or "none"
    return Library(
        name="RAJA",
        environment={"raja": version, "raja options": options},
        default_arch=DEFAULT_GPU if cuda else DEFAULT_AMD_GPU if hip else HOST,
        toolchain=toolchain,
        prelude=_PRELUDE,
        spellings=_spellings,
    )


def _spellings(cell: Cell) -> list[str]:
    action, form = cell.operation.action, cell.operation.form
    if form == "new":
        reference, symbol = "RAJA::AtomicRef<T, RAJA::auto_atomic>(p)", SYMBOLS.get(action)
        expression = f"{symbol}{reference}" if action in UNARY else f"{reference} {symbol} v"
        return [f"*out = {expression if symbol else f'{reference}.{action}(v)'}"]
    operands = "p" if action in UNARY else "p, expected, v" if action == "compare_exchange" else "p, v"
    return [
        f"{'*out = ' * (form == 'old')}RAJA::atomic{_NAMES.get(action, action.title())}<RAJA::auto_atomic>({operands})"
    ]


ADAPTER = Adapter("raja", "RAJA", "PREFIX", "A RAJA installation, or a build folder that CMake configured.", open_raja)
