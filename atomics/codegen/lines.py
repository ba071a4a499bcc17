"""The line of the user's own source that an instruction comes from, through inlining."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from atomics.codegen.binaries import elf
from atomics.codegen.binaries.elf import Elf, Unreadable
from atomics.codegen.disassembly.sass import nvdisasm
from atomics.codegen.llvm import find_llvm_tool

Place = tuple[str, int]  # a section, and an address
# The system's, the toolkits' and the atomics libraries' headers.
NOT_THE_USERS = re.compile(
    r"^/usr/(?:local/)?(?:include|lib\w*)/|/include/c\+\+/|/lib(?:64)?/(?:gcc|clang)/|/libgcc/|/sysroot/"
    r"|/(?:cuda[-\d.]*|targets/[\w-]+|nvidia/\w+|rocm[-\d.]*)/include/|/cccl/|/include/(?:cuda|cub|thrust|hip|crt|rocprim)/"
    r"|(?:^|/)(?:Kokkos_\w+\.[ch]pp|(?:device|sm_\d+)_atomic_functions\.h(?:pp)?|amd_hip_\w+\.h)$|(?:^|/)(?:desul|RAJA|boost)/"
)


def source_lines(file: Elf, path: Path | None, arch: str, places: Sequence[Place]) -> dict[Place, str]:
    """FILE:LINE, for the places that have line information. `path` holds just this file, if any does."""
    if not places or not file.has_lines:
        return {}
    if file.machine == elf.CUDA:
        chains = _by_nvdisasm(file, arch, places)
    elif path:
        chains = _by_addr2line(file, path, places)
    else:
        with tempfile.NamedTemporaryFile() as copy:
            Path(copy.name).write_bytes(file.data)
            chains = _by_addr2line(file, Path(copy.name), places)
    return {place: _users_line(chain) for place, chain in chains.items() if chain}


def _users_line(chain: list[tuple[str, str]]) -> str:
    """The chain runs from the innermost line outward. If none of it is the user's, the outermost is nearest."""
    lines = [(os.path.normpath(file), line) for file, line in chain]
    file, line = next((each for each in lines if not NOT_THE_USERS.search(each[0])), lines[-1])
    return f"{file.removeprefix(f'{Path.cwd()}/')}:{line}"


def _by_addr2line(file: Elf, path: Path, places: Sequence[Place]) -> dict[Place, list[tuple[str, str]]]:
    """In an object every section starts at zero, and only GNU's tool can be told which is meant."""
    prefix = {elf.X86_64: "x86_64", elf.AARCH64: "aarch64"}.get(file.machine)
    gnu = prefix and (
        shutil.which(f"{prefix}-linux-gnu-addr2line") or (prefix == os.uname().machine and shutil.which("addr2line"))
    )
    llvm = find_llvm_tool("llvm-addr2line")
    by_section = bool(file.is_object and gnu)
    if not (tool := gnu if by_section else llvm or gnu or (not file.is_object and shutil.which("addr2line"))):
        raise Unreadable("source lines take addr2line; install binutils or LLVM")
    if file.is_object and not by_section:
        first = next(each.name for each in file.sections if each.is_code and each.size)
        places = [place for place in places if place[0] == first]
    chains = {}
    for section, group in groupby(sorted(places), lambda place: place[0] if by_section else None):
        own = list(group)
        command = [tool, "-a", "-i", "-e", str(path.absolute()), *(["-j", section] if section else [])]
        asked = "".join(f"{address:#x}\n" for _, address in own)
        offline = os.environ | {"DEBUGINFOD_URLS": ""}
        done = subprocess.run(
            command, input=asked, env=offline, capture_output=True, text=True, errors="replace", check=False
        )
        for place, answer in zip(own, re.split(r"^0x[0-9a-f]+$", done.stdout, flags=re.M)[1:], strict=False):
            chains[place] = re.findall(r"^([^?\n].*):([1-9]\d*)(?: \(.*\))?$", answer, re.M)
    return chains


def _by_nvdisasm(file: Elf, arch: str, places: Sequence[Place]) -> dict[Place, list[tuple[str, str]]]:
    wanted, names = set(places), {section for section, _ in places}
    numbers = [str(each.number) for s in file.sections if s.name in names for each in file.functions(s)[:1]]
    only = ["-fun", ",".join(numbers)] if 0 < len(numbers) < 10_000 else []
    chains, section, chain, is_open = {}, "", list[tuple[str, str]](), False
    for line in nvdisasm(bytes(file.data), arch, "-c", "-gi", *only).splitlines():
        if heading := re.match(r"\s*\.section\s+([^,\s]+)", line):
            section, chain = heading[1], []
        elif "//## File" in line:
            chain, is_open = [*(chain if is_open else []), *re.findall(r'"(.*?)", line ([1-9]\d*)', line)], True
        elif address := re.match(r"\s+/\*([0-9a-f]+)\*/", line):
            is_open = False
            if (place := (section, int(address[1], 16))) in wanted:
                chains[place] = chain
    return chains
