"""`atomics audit`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from atomics.cli.options import DEFAULT_RESULTS, Format, FormatOption, ResultsOption
from atomics.cli.run import OutOption, SaveOption
from atomics.errors import UserError

if TYPE_CHECKING:
    from atomics.audit.libraries import Library
    from atomics.audit.toolchain import Request

KOKKOS_HELP = "A Kokkos installation; with --include, a source tree."
ARCH_HELP = "host, or a CUDA architecture such as sm_90. Repeatable. Default: the one the library was built for."
COMPILER_HELP = "An nvcc, or a host compiler such as aarch64-linux-gnu-g++."


def command(
    headers: Annotated[Path | None, typer.Argument(metavar="[INCLUDE_DIR]", help="For --libcudacxx.")] = None,
    kokkos: Annotated[Path | None, typer.Option(metavar="PREFIX", help=KOKKOS_HELP)] = None,
    desul: Annotated[Path | None, typer.Option(metavar="INCLUDE_DIR", help="desul's headers.")] = None,
    libcudacxx: Annotated[bool, typer.Option("--libcudacxx", help="NVIDIA's wheel, or INCLUDE_DIR.")] = False,
    arch: Annotated[list[str] | None, typer.Option("--arch", metavar="TARGET", help=ARCH_HELP)] = None,
    include: Annotated[list[Path] | None, typer.Option(metavar="DIR", help="More headers. Repeatable.")] = None,
    compiler: Annotated[str | None, typer.Option(metavar="PROGRAM", help=COMPILER_HELP)] = None,
    flag: Annotated[
        list[str] | None, typer.Option("--flag", metavar="FLAG", help="For the compiler. Repeatable.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Also the other memory orders and scopes.")] = False,
    code: Annotated[bool, typer.Option("--code", help="Print the instructions instead of the grid.")] = False,
    save: SaveOption = None,
    out: OutOption = None,
    results: ResultsOption = DEFAULT_RESULTS,
    format: FormatOption = Format.table,
) -> None:
    """Show which instructions a library's atomics compile to. Runs nothing, so it needs no GPU."""
    from atomics.audit.auditing import audit
    from atomics.audit.toolchain import Request
    from atomics.report.runs import print_code, print_run
    from atomics.store.saving import Destination

    if [kokkos is not None, desul is not None, libcudacxx].count(True) != 1:
        raise UserError("choose one of --kokkos PREFIX, --desul INCLUDE_DIR and --libcudacxx")
    if headers and not libcudacxx:
        raise UserError(f"{headers}: unexpected argument; each further folder needs its own --include")
    for target in arch or []:
        if not re.fullmatch(r"host|sm_\d{2,3}[af]?", target):
            raise UserError(f"--arch {target}: give host, or a CUDA architecture such as sm_90")
    for folder in include or []:
        if not folder.is_dir():
            raise UserError(f"--include {folder}: no such folder")
    destination = Destination(results, save, out)
    destination.check()

    run = audit(_open(kokkos, desul, headers, Request(include or [], compiler, flag or [])), arch or [], full=full)
    run.label = save
    if flag:
        run.environment["flags"] = " ".join(flag)
    saved = destination.save(run)
    if code:
        print_code(run, format)
    else:
        print_run(run, format, summary=True)
    print(f"saved {saved}", file=sys.stderr)


def _open(kokkos: Path | None, desul: Path | None, libcudacxx: Path | None, request: "Request") -> "Library":
    from atomics.audit.libraries.desul import open_desul
    from atomics.audit.libraries.kokkos import open_kokkos
    from atomics.audit.libraries.libcudacxx import open_libcudacxx

    if kokkos:
        return open_kokkos(kokkos, request)
    return open_desul(desul, request) if desul else open_libcudacxx(libcudacxx, request)
