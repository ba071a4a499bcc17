"""Images to the functions that may hold a site. Disassembly is the cost, so each module avoids what it can of it."""

from collections.abc import Collection, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from atomics.codegen.binaries.elf import Elf, NoTool
from atomics.codegen.instructions import Function
from atomics.model.targets import Target

Disassembled = Iterator[tuple[int, Function]]  # each with the number of its file


class Share(NamedTuple):
    """Which of a file's functions to read: a part of a large host file for each core, or those that a program ran."""

    number: int = 0
    of: int = 1
    only: Collection[int | str] | None = None  # host functions by address, with or without sites; kernels by name


def functions_of(files: Sequence[Elf], arch: str, share: Share) -> Disassembled:
    """The module that is named as the instruction set reads files of one architecture. Raises Unreadable."""
    if Target(arch).isa == "x86_64" and not find_spec("iced_x86"):
        raise NoTool("reading x86-64 code on this processor takes iced-x86: pip install iced-x86, which needs Rust")
    found: Disassembled = import_module(f"{__name__}.{Target(arch).isa}").functions_of(files, arch, share)
    return found
