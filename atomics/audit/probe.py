"""Many cells compiled in one file. A cell that does not compile is found by its line and left out."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from atomics.audit.cells import Cell
from atomics.audit.toolchain import Toolchain
from atomics.codegen.listing import Functions, with_callees
from atomics.errors import UserError
from atomics.toolchain.logged import first_error

_CELLS_FILE = "probe-cells"
_PLACE = re.compile(rf"{_CELLS_FILE}[:(](\d+)|line (\d+) of \W?{_CELLS_FILE}")
# The machine's trouble, which says nothing of what the library offers.
_CRASH = re.compile(r"internal (?:compiler )?error|Killed|signal \d|out of memory|No space left|Segmentation", re.I)


class PreludeError(UserError):
    """The library's headers do not compile, even with no cell."""

    def __init__(self, cause: str, log: Path) -> None:
        super().__init__(
            f"the headers do not compile: {cause}; check --include, --arch and --compiler; full log: {log}"
        )
        self.cause = cause


@dataclass
class Probed:
    """Each cell's instructions, or why it has none."""

    isa: str = "sass"
    listings: dict[Cell, list[str]] = field(default_factory=dict)
    errors: dict[Cell, str] = field(default_factory=dict)
    unreached: dict[Cell, str] = field(default_factory=dict)  # why it is not known whether they are offered


@dataclass
class Probe:
    """One source file that holds many cells."""

    toolchain: Toolchain
    prelude: str
    folder: Path  # its own
    result: Probed = field(default_factory=Probed)
    _prelude_compiles: bool = False

    def read(self, spellings: Mapping[Cell, Sequence[str]]) -> Probed:
        """Each cell has statements to try in turn; they use `p`, `v`, `expected` and `out`, of type `T`."""
        pending = {cell: list(statements) for cell, statements in spellings.items() if statements}
        while pending:
            cells = list(pending)
            output = self._compile((cell, pending[cell][0]) for cell in cells)
            if output is None:
                self._collect(cells)
                break
            blamed = _blamed(output, cells)
            if not blamed:  # the assembler names no line
                self._require_prelude()
                if len(cells) > 1:
                    self.read({cell: pending[cell] for cell in cells[: len(cells) // 2]})
                    return self.read({cell: pending[cell] for cell in cells[len(cells) // 2 :]})
                blamed = {cells[0]: first_error(output)}
            for cell, error in blamed.items():
                del pending[cell][0]
                if not pending[cell]:
                    del pending[cell]
                    self.result.errors[cell] = error
        if not self.result.listings:
            self._require_prelude()
        return self.result

    def _require_prelude(self) -> None:
        if not self._prelude_compiles and (output := self._compile([])) is not None:
            raise PreludeError(first_error(output), self._log)
        self._prelude_compiles = True

    @property
    def _log(self) -> Path:
        return self.folder / "log.txt"

    def _compile(self, statements: Iterable[tuple[Cell, str]]) -> str | None:
        """The compiler's complaints, or None if it succeeded."""
        lines = ["#define PROBE_GPU"] if self.toolchain.gpu else []
        lines += [
            re.sub(
                "@(PROBE|TYPES)@", lambda m: Path(__file__).with_name(f"{m[1].lower()}.hpp").read_text(), self.prelude
            )
        ]
        lines += [f'#line 1 "{_CELLS_FILE}"']
        for number, (cell, statement) in enumerate(statements):
            name, ctype = f"probe_{number}", cell.ctype.alias or cell.ctype.name
            lines.append(f"using {name}_t = {ctype}; PROBE({name}, {cell.memory}, {statement})")
        self.folder.mkdir(exist_ok=True)
        (self.folder / "probe.cpp").write_text("\n".join([*lines, ""]))
        command = [*self.toolchain.program, *self.toolchain.flags, "probe.cpp", "-o", "probe.out"]
        variables = {**os.environ, **self.toolchain.variables, "LC_ALL": "C"}
        done = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, check=False)
        output = (done.stdout + done.stderr).decode(errors="replace")
        with self._log.open("a") as log:
            log.write(f"$ {shlex.join(command)}\n{output}\n")
        if done.returncode < 0 or (done.returncode and _CRASH.search(output)):
            remedy = "check memory and disk space, or try another --compiler"
            raise UserError(f"the compiler crashed: {first_error(output)}; {remedy}; full log: {self._log}")
        return output if done.returncode else None

    def _collect(self, cells: list[Cell]) -> None:
        if not (self.folder / "probe.out").is_file():
            raise UserError(f"--compiler {self.toolchain.program[0]}: it wrote no output; full log: {self._log}")
        functions = self.toolchain.functions(self.folder / "probe.out")
        if self.toolchain.gpu:
            self.result.isa = str(self.toolchain.target.isa)
        else:
            self.result.isa = next((isa for isa in ("x86_64", "aarch64") if f"probe_isa_{isa}" in functions), "other")
        for number, cell in enumerate(cells):
            self.result.listings[cell] = _listing(functions, f"probe_{number}")


def _blamed(output: str, cells: list[Cell]) -> dict[Cell, str]:
    """The cells that a diagnostic names, each with its error. GCC names the cell before the error, others after."""
    if output.count("requires .target") >= len(cells):  # ptxas names no cell, but has refused as many instructions
        return dict.fromkeys(cells, first_error(output))
    blamed: dict[Cell, str] = {}
    waiting: list[Cell] = []
    error = ""
    for line in output.splitlines():
        named = [cells[n - 1] for pair in _PLACE.findall(line) if 0 < (n := int(pair[0] or pair[1])) <= len(cells)]
        if re.search(r"\berror\b[^:]*:", line):
            error = first_error(line)
            named, waiting = named + waiting, []
        elif "required from" in line or "inlined from" in line:
            named, waiting = [], waiting + named
        blamed |= {cell: error for cell in named if error and cell not in blamed}
    return blamed


def _listing(functions: Functions, name: str) -> list[str]:
    """With its labels numbered afresh, so that the same code reads the same wherever it lay in the file."""
    if name not in functions:
        return []
    numbers: dict[str, str] = {}
    text = "\n".join(with_callees(functions, name))
    text = re.sub(r"(?<!\w)\.L\w+", lambda label: numbers.setdefault(label[0], f".L{len(numbers)}"), text)
    return re.sub(r"probe_\d+", "probe", text).splitlines()
