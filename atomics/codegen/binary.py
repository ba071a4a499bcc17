"""The functions in a built program or object file."""

import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from itertools import chain, count
from pathlib import Path

from atomics.codegen.binaries.images import images_in
from atomics.codegen.listing import Functions, split_functions
from atomics.codegen.nvidia import disassemble
from atomics.errors import UserError
from atomics.model.targets import Target
from atomics.toolchain.logged import first_error

_HEADING = re.compile(r"^([0-9a-f]+) <(.+)>:$", re.M)
_INSTRUCTION = re.compile(r" *([0-9a-f]+):\t(.*)")
_TARGET = re.compile(r"\b([0-9a-f]+) <([^+>]+)(?:\+0x[0-9a-f]+)?>")


def host_functions(program: Path) -> Functions:
    """Nothing if objdump is not installed. Static functions of one name become NAME, NAME.1 and so on."""
    objdump = shutil.which("objdump")
    if objdump is None:
        return {}
    dump = subprocess.run([objdump, "-d", "--no-show-raw-insn", program], capture_output=True, text=True, check=False)
    if dump.returncode:
        raise UserError(f"{program}: objdump cannot read it: {first_error(dump.stderr)}")
    return split_functions("\n".join(_as_assembly(dump.stdout)))


def device_functions(program: Path, arch: str | None = None) -> Functions:
    """The SASS that nvcc embedded, for one architecture or for all. Nothing if nvdisasm is not installed.

    A name that has been met before gets its architecture, and then a number: NAME, NAME.sm_90, NAME.sm_90.1.
    """
    functions: Functions = {}
    for image in images_in(program, program.name):
        if Target(image.arch).isa == "sass" and not image.unread and arch in (None, image.arch.rstrip("af")):
            with tempfile.NamedTemporaryFile() as cubin:
                Path(cubin.name).write_bytes(image.content())
                for name, lines in disassemble(Path(cubin.name)).items():
                    names = chain([name, f"{name}.{image.arch}"], (f"{name}.{image.arch}.{n}" for n in count(1)))
                    functions[next(each for each in names if each not in functions)] = lines
    return functions


def _as_assembly(dump: str) -> list[str]:
    """objdump's text as a compiler would write it: labels in place of addresses."""
    lines: list[str] = []
    function = ""
    starts: dict[str, list[int]] = defaultdict(list)
    for address, name in _HEADING.findall(dump):
        starts[name].append(int(address, 16))

    def own_name(name: str, address: str) -> str:
        number = sum(start <= int(address, 16) for start in starts[name][1:])
        return name.replace("@", ".") + (f".{number}" if number else "")

    def label(target: re.Match[str]) -> str:
        return f".L{target[1]}" if target[2] == function and "+" in target[0] else own_name(target[2], target[1])

    for line in dump.splitlines():
        if heading := _HEADING.fullmatch(line):
            function = heading[2]
            # A stub for a shared library's function holds none of its code.
            lines.append(f"{'stub.' if '@' in function else ''}{own_name(function, heading[1])}:")
        elif instruction := _INSTRUCTION.fullmatch(line):
            lines += [f".L{instruction[1]}:", _TARGET.sub(label, instruction[2])]
    return lines
