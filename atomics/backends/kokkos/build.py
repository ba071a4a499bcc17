"""The C++ program, built against an installation: one for each operation, so that only what is asked for compiles."""

import json
import platform
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from atomics.backends.workload import WORKLOADS
from atomics.codegen.classify import classify
from atomics.codegen.listing import Functions, with_callees
from atomics.codegen.nvidia import disassemblers
from atomics.kokkos.installation import Installation
from atomics.model import Code
from atomics.model.discovery import discover
from atomics.toolchain.cache import cached
from atomics.toolchain.logged import run_logged

_SOURCES = Path(__file__).with_name("program")
# The mangled name of host_loop<dtype_NAME, USED>, or of the kernel that runs device_loop<dtype_NAME, USED>.
_LOOP = re.compile(r"(host|device)_loopI\d+dtype_([a-z0-9]+)Lb([01])E")
# Likewise of host_scattering<dtype_NAME, SPACE>, host_action<action_NAME, SPACE> and their kernels.
_TAGGED = re.compile(
    r"(host|device)_(?:scattering|action)I\d+((?:dtype|action)_[a-z0-9_]+)(?:N6Kokkos\d+([A-Za-z]+?)E)?"
)
CALL_DEPTH = 2  # in an action's listing; a launch reaches most of Kokkos


@dataclass(frozen=True)
class Build:
    """A built program, with the machine code of its measured loops."""

    folder: Path

    @property
    def program(self) -> Path:
        return self.folder / "program"

    def code(self, scatter: Any, *, on_device: bool, space: str = "") -> Code:
        if scatter.strategy == "scatter_view":
            return self.tagged(f"dtype_{scatter.dtype}", space, on_device=on_device, atomic=True)
        isa = "sass" if on_device else platform.machine()
        lines = self._loops.get(f"{'device' if on_device else 'host'} {scatter.dtype} {scatter.uses_result:d}", [])
        mechanism = classify(isa, lines, asks_for_compare_exchange=scatter.op == "compare_exchange", computes=True)
        return Code(isa, mechanism, "\n".join(lines))

    def tagged(self, tag: str, space: str, *, on_device: bool = False, atomic: bool = False) -> Code:
        lines = self._loops.get(f"device {tag}" if on_device else f"host {tag} {space}", [])
        isa, is_team = "sass" if on_device else platform.machine(), on_device and tag.startswith("action")
        if is_team:  # before its first barrier Kokkos hands out scratch memory, with atomics of its own
            lines = lines[next((n for n, line in enumerate(lines) if line.startswith("BAR.")), 0) :]
        return Code(isa, classify(isa, lines, shared_memory=is_team) if atomic else None, "\n".join(lines))

    @cached_property
    def _loops(self) -> Functions:
        loops: Functions = json.loads((self.folder / "loops.json").read_text())
        return loops


def build_program(kokkos: Installation, op: str) -> Build:
    """A family's workload gives its C++ by `program_files(op)`: the first file, NAME.hpp, defines `open_NAME`."""
    discover()
    parts = [resolve_name(name).program_files(op) for name in sorted(set(WORKLOADS["kokkos"].values()))]
    heads = [Path(next(iter(part))) for part in parts]
    files = {path.name: path.read_text() for path in sorted(_SOURCES.glob("*.?pp"))}
    files |= {name: text for part in parts for name, text in part.items()}
    files["families.inc"] = "".join(f'#include "{head}"\n' for head in heads)
    files["families.inc"] += f"#define OPENERS {', '.join(f'open_{head.stem}<Space>' for head in heads)}\n"

    def build(folder: Path) -> None:
        from atomics.codegen.binary import device_functions, host_functions  # it takes NumPy

        for name, text in files.items():  # named without a path, which nvcc_wrapper would split at a space
            (folder / name).write_text(text)
        for step in ([f"-DOP=op_{op}", "-c", "main.cpp", "-o", "main.o"], ["main.o", "-o", "program"]):
            run_logged(
                [*kokkos.compile_command, *step, *(() if "-c" in step else kokkos.link_arguments)],
                folder / "log.txt",
                what=f"building against Kokkos {kokkos.version}",
                remedy="load the compiler and CUDA toolkit that it was built with",
                cwd=folder,
                variables=kokkos.variables,
            )
        functions = host_functions(folder / "program")
        arch = f"sm_{kokkos.cuda_architecture}" if kokkos.cuda_architecture else None
        functions |= device_functions(folder / "program", arch) if "Cuda" in kokkos.spaces else {}
        (folder / "loops.json").write_text(json.dumps(_measured_loops(functions)))

    readers = repr([shutil.which("objdump"), disassemblers()])
    return Build(
        cached("kokkos", [op, readers, Path(__file__).read_bytes(), *files.values(), *kokkos.fingerprint], build)
    )


def _measured_loops(functions: Functions) -> Functions:
    """A kernel's launch stub on the host has the kernel's name, and is replaced by it in `functions`."""
    loops = {}
    for name, lines in functions.items():
        found = _LOOP.search(name) or _TAGGED.search(name)
        if not found or name.endswith(".cold") or (found[1] == "device" and "EXIT" not in lines):
            continue
        if found.re is _LOOP:
            loops[" ".join(found.groups())] = with_callees(functions, name)
        elif found[1] == "device" or re.match(r"_Z\d+host_", name):
            key = f"device {found[2]}" if found[1] == "device" else f"host {found[2]} {str(found[3]).lower()}"
            loops[key] = with_callees(functions, name, CALL_DEPTH)
    return loops
