"""NVIDIA's disassembler, from its wheel or a toolkit."""

import shutil
import subprocess
from pathlib import Path

from atomics.codegen.listing import Functions, split_functions

UNREAD = "no nvdisasm here reads this GPU's code, so the mechanism is unknown; before sm_75, put CUDA 12's on the PATH"


def find_tool(name: str) -> str | None:
    from cuda.pathfinder import find_nvidia_binary_utility

    found: str | None = find_nvidia_binary_utility(name)
    return found


def disassemblers() -> list[str]:
    """The wheel's, and then a toolkit's on the PATH, which may read the GPUs that CUDA 13 has dropped."""
    return list(dict.fromkeys(filter(None, (find_tool("nvdisasm"), shutil.which("nvdisasm")))))


def disassemble(cubin: Path) -> Functions:
    """Each function's SASS; nothing if no disassembler here can read the file."""
    texts = (
        subprocess.run([tool, "-c", cubin], capture_output=True, text=True, check=False) for tool in disassemblers()
    )
    return next((split_functions(done.stdout) for done in texts if not done.returncode), {})
