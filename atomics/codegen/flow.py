"""Where control can go in a listing."""

import re

_BRANCH = re.compile(
    r"(@\S+ )?(j[a-z]+|b|b\.?(?:eq|ne|cs|cc|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)|[ct]bn?z|BRA\S*) (.*)"
)
_END = re.compile(r"(?:retq?|EXIT|RET\S*|ud2|br)(?: |$)")


def is_in_loop(lines: list[str], start: int) -> bool:
    """Whether the instruction on that line can be reached again from itself, within its function."""
    labels = {line[:-1]: number for number, line in enumerate(lines) if line.endswith(":")}
    seen, waiting = set(), _successors(lines, labels, start)
    while waiting:
        number = waiting.pop()
        if number not in seen and number < len(lines):
            seen.add(number)
            waiting += _successors(lines, labels, number)
    return start in seen


def _successors(lines: list[str], labels: dict[str, int], number: int) -> list[int]:
    line = lines[number]
    if not (branch := _BRANCH.fullmatch(line)):
        return [] if _END.match(line) else [number + 1]
    predicate, opcode, operands = branch.groups()
    always = not predicate and opcode in ("jmp", "jmpq", "b", "BRA") and "," not in operands
    targets = [labels[symbol] for symbol in re.findall(r"[\w.$]+", operands)[-1:] if symbol in labels]
    return targets if always else [*targets, number + 1]
