"""What machine code is for: an instruction set, and one architecture of it."""

import re
from typing import NamedTuple

HOST = "host"


class InstructionSet(NamedTuple):
    """A kind of machine code that the suite reads."""

    platform: str  # what ids and recorded facts call it
    architectures: str  # a pattern for their names


INSTRUCTION_SETS = {
    "x86_64": InstructionSet(HOST, "x86_64"),
    "aarch64": InstructionSet(HOST, r"aarch64(\+\w+)*"),
    "sass": InstructionSet("cuda", r"sm_\d{2,3}[af]?"),
    "amdgpu": InstructionSet("hip", r"gfx[\w-]+(:\w+[-+])*"),
}


class Target(NamedTuple):
    """One architecture of an instruction set."""

    arch: str  # such as "sm_90"; "host" is whichever processor the compiler is for

    @property
    def isa(self) -> str | None:
        return next(
            (name for name, isa in INSTRUCTION_SETS.items() if re.fullmatch(isa.architectures, self.arch)), None
        )

    @property
    def platform(self) -> str:
        return INSTRUCTION_SETS[self.isa].platform if self.isa else HOST

    @property
    def on_device(self) -> bool:
        return self.platform != HOST
