"""Atomics in AArch64 code: LSE instructions, exclusive pairs, and the compiler's outlined helpers."""

import re
from itertools import takewhile

from atomics.codegen.traits import Trait, is_tested, of_call

_OPERATIONS = "add|clr|eor|set|[su]max|[su]min"


def traits(lines: list[str]) -> set[Trait]:
    found: set[Trait] = set()
    for number, line in enumerate(lines):
        following = lines[number + 1 :]
        if re.match(r"cas|bl? __aarch64_cas", line):
            found.add(Trait.COMPARE_EXCHANGE)
        elif re.match(rf"(?:ld|st|bl? __aarch64_ld)(?:{_OPERATIONS})", line):
            found.add(Trait.UPDATE)
        elif swap := re.match(r"swp\w* \w+, ?[wx](\w+)|bl? __aarch64_swp", line):
            found.add(_exchange(swap[1] or "0", following))
        elif load := re.match(r"lda?x[rp]\w* [wx](\w+)", line):
            found.add(_exclusive_pair(load[1], following))
        elif call := re.match(r"(?:bl?|blr|br) ([\w.$]+)", line):
            found |= set() if re.fullmatch(r"\d+[bf]", call[1]) else of_call(call[1], lines)
        elif re.match(r"st(?:u?r|p|lr)", line) and "[sp" not in line:
            found.add(Trait.STORE)
    return found


def _exclusive_pair(register: str, following: list[str]) -> Trait:
    between = list(takewhile(lambda line: not re.match(r"stl?x[rp]", line), following))
    if any(re.match(r"b\.?(?:ne|eq)|cbn?z", line) for line in between):
        return Trait.COMPARE_EXCHANGE
    return Trait.UPDATE if between else _exchange(register, following[1:])


def _exchange(register: str, following: list[str]) -> Trait:
    tested = is_tested(
        following,
        tests=lambda line: bool(re.match(rf"(?:cbn?z|tbn?z) [wx]{register},|cmp [wx]{register}, ?#?\d", line)),
        overwrites=lambda line: bool(re.match(rf"(?!st)\w+ [wx]{register},", line)),
    )
    return Trait.SPIN_LOCK if tested else Trait.UPDATE
