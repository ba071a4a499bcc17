"""Atomics in x86-64 code, AT&T syntax."""

import re

from atomics.codegen.traits import Trait, is_tested, of_call

_STACK = re.compile(r"\(%rsp\)")
_STORE = re.compile(r"(?!cmp|test|v?u?comis|bt[wlq]? |push|prefetch|i?div|i?mul[bwlq]? [^,]*$)\w+ .*(?:\)|%rip\))$")


def traits(lines: list[str]) -> set[Trait]:
    found: set[Trait] = set()
    for number, line in enumerate(lines):
        if call := re.match(r"(?:notrack )?(?:callq?|j[a-z]+) (\*?[\w.$]*)", line):
            found |= set() if re.fullmatch(r"\d+[bf]", call[1]) else of_call(call[1], lines)
        elif _STACK.search(line):
            continue  # spills, and the locked no-op that compilers use as a fence
        elif line.startswith("lock cmpxchg"):
            found.add(Trait.COMPARE_EXCHANGE)
        elif re.match(r"(?:lock )?xchg.*\(", line):
            found.add(Trait.SPIN_LOCK if _decides_branch(line, lines[number + 1 :]) else Trait.UPDATE)
        elif line.startswith("lock "):
            found.add(Trait.UPDATE)
        elif _STORE.match(line):
            found.add(Trait.STORE)
    return found


def _decides_branch(exchange: str, following: list[str]) -> bool:
    register = re.findall(r"%\w+", re.sub(r"\(.*\)", "", exchange))[0]
    return is_tested(
        following,
        tests=lambda line: bool(re.fullmatch(rf"(?:test|cmp)\w? (?:\$\w+|{register}), ?{register}", line)),
        overwrites=lambda line: line.endswith(register),
    )
