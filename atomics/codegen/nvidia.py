"""NVIDIA's disassembler, from its wheel or a toolkit."""

import subprocess
from pathlib import Path

from atomics.codegen.listing import Functions, split_functions


def find_tool(name: str) -> str | None:
    from cuda.pathfinder import find_nvidia_binary_utility

    found: str | None = find_nvidia_binary_utility(name)
    return found


def disassemble(cubin: Path) -> Functions:
    """Each function's SASS; nothing if no disassembler here can read the file."""
    nvdisasm = find_tool("nvdisasm")
    if nvdisasm is None:
        return {}
    return split_functions(subprocess.run([nvdisasm, "-c", cubin], capture_output=True, text=True, check=False).stdout)
