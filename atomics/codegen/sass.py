"""Atomics in NVIDIA's machine code."""

import re

from atomics.codegen.traits import Trait, is_tested, of_call

_ATOMIC = re.compile(r"(?:ATOM[GS]?|REDG?)[. ]")  # not REDUX, which reduces registers across a warp
_RELEASE = re.compile(r"ATOM\S*\.EXCH\S* (?:PT, )?RZ, .*, RZ")  # writes zero and ignores what was there


def traits(lines: list[str], *, shared_memory: bool = False) -> set[Trait]:
    lines = [re.sub(r"^@!?U?P\w+ ", "", line) for line in lines]
    # An atomic through a generic pointer carries spinning side branches for the other address spaces.
    # They are the path taken when the pointer is to shared memory.
    generic = not shared_memory and any(re.match(r"ATOM\.E\.(?!CAS|EXCH)", line) for line in lines)
    found: set[Trait] = set()
    for number, line in enumerate(lines):
        opcode = line.partition(" ")[0]
        if not _ATOMIC.match(line):
            if opcode.startswith(("CALL", "CAL", "JCAL")):
                target = re.search(r"`\(([\w.$]+)\)", line)
                found |= of_call(target[1], lines) if target else {Trait.OPAQUE}
            elif re.match(r"ST[GS]?[. ]", line):
                found.add(Trait.STORE)
        elif ".CAS" in opcode:
            found |= set() if generic and ".SPIN" in opcode else {Trait.COMPARE_EXCHANGE}
        elif ".EXCH" in opcode and _decides_branch(line, lines[number + 1 :]):
            found.add(Trait.SPIN_LOCK)
        else:
            found.add(Trait.UPDATE)
    # Kokkos 3.4 takes its lock by compare-and-swap, so only the release tells it from a CAS loop.
    if Trait.COMPARE_EXCHANGE in found and any(map(_RELEASE.fullmatch, lines)):
        found.add(Trait.SPIN_LOCK)
    return found


def _decides_branch(exchange: str, following: list[str]) -> bool:
    register = re.findall(r"\bR(?:\d+|Z)\b", exchange)[0]
    return register != "RZ" and is_tested(
        following,
        tests=lambda line: line.startswith("ISETP") and bool(re.search(rf"\b{register}\b", line)),
        overwrites=lambda line: bool(re.match(rf"\S+ {register},", line)),
    )
