"""The functions in a built program or object file."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from atomics.codegen.listing import Functions, split_functions
from atomics.codegen.nvidia import disassemble, find_tool

_HEADING = re.compile(r"[0-9a-f]+ <(.+)>:")
_INSTRUCTION = re.compile(r" *([0-9a-f]+):\t(.*)")
_TARGET = re.compile(r"\b([0-9a-f]+) <([^+>]+)(?:\+0x[0-9a-f]+)?>")


def host_functions(program: Path) -> Functions:
    """Nothing if objdump is not installed."""
    objdump = shutil.which("objdump")
    if objdump is None:
        return {}
    dump = subprocess.run([objdump, "-d", "--no-show-raw-insn", program], capture_output=True, text=True, check=False)
    return split_functions("\n".join(_as_assembly(dump.stdout)))


def device_functions(program: Path) -> Functions:
    """The SASS that nvcc embedded. Nothing if NVIDIA's tools are not installed."""
    cuobjdump = find_tool("cuobjdump")
    if cuobjdump is None:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([cuobjdump, "-xelf", "all", program.absolute()], cwd=folder, capture_output=True, check=False)
        cubins = sorted(Path(folder).iterdir())
        return {name: lines for cubin in cubins for name, lines in disassemble(cubin).items()}


def _as_assembly(dump: str) -> list[str]:
    """objdump's text as a compiler would write it: labels in place of addresses."""
    lines: list[str] = []
    function = ""

    def label(target: re.Match[str]) -> str:
        return f".L{target[1]}" if target[2] == function and "+" in target[0] else target[2].replace("@", ".")

    for line in dump.splitlines():
        if heading := _HEADING.fullmatch(line):
            function = heading[1]
            # A stub for a shared library's function holds none of its code.
            lines.append(f"{'stub.' if '@' in function else ''}{function.replace('@', '.')}:")
        elif instruction := _INSTRUCTION.fullmatch(line):
            lines += [f".L{instruction[1]}:", _TARGET.sub(label, instruction[2])]
    return lines
