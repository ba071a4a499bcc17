"""Which operation makes a new value of an old one."""

from atomics.codegen.values import Value
from atomics.model.sites import Update

ARITHMETIC = ("add", "sub", "mul", "div", "min", "max")
BITWISE = ("and", "or", "xor")
MASKING = (*BITWISE, "not", "shift", "permute", "bits", "convert", "select", "high", "if")
# The masks, and the selectors of byte permutations, that pick a part out of a word.
PART_BITS = dict.fromkeys((0xFFFF, 0xFFFF0000, -0x10000, 0x5410, 0x7610, 0x3254, 0x7632, 0x5432, 0x1054), 16) | {
    0xFF: 8
}


def operation(new: Value, old: Value, bits: int | None) -> Update | None:
    """None if it is no one operation. `bits` is the width of the word that is swapped."""
    derived = _derived(new, old)
    if new is old or new not in derived:
        return None
    if name := _whole(new, old, derived):
        op, _, width = name.partition(".")
        size = int(width) if width.isdecimal() else bits
        parts = bits // size if bits and size and size < bits else 1
        return Update(op, bits, bool(width), parts=parts)
    return _of_part(new, old, derived)


def bound_by(condition: Value, holds: bool, old: Value, new: Value) -> str | None:
    """Gives "min" or "max" if `new` replaces `old` only when the condition is so. A real one ends in ".real"."""
    condition = _bare(condition)
    if condition.op == "not":
        return bound_by(condition.operands[0], not holds, old, new)
    if condition.op not in ("lt", "gt") or (compared := condition.operands[0]).op not in ("cmp", "fcmp"):
        return None
    first, second = _bare(compared.operands[0]), _bare(compared.operands[-1])
    if {first, second} != {old, _bare(new)}:
        return None
    old_is_less = (first is old) == ((condition.op == "lt") == holds)
    return ("max" if old_is_less else "min") + (".real" if compared.op == "fcmp" else "")


def _bare(value: Value) -> Value:
    return _bare(value.operands[-1]) if value.op in ("if", "convert") else value


def _derived(new: Value, old: Value) -> set[Value]:
    """The parts of `new` that depend on `old`."""
    parts, derived = list(new.parts()), {old}
    while more := {part for part in parts if part not in derived and not derived.isdisjoint(part.operands)}:
        derived |= more
    return derived


def _whole(new: Value, old: Value, derived: set[Value]) -> str | None:
    new = _bare(new)
    if new.op == "select":
        return _selected(new, old)
    fed = [each for each in new.operands if each in derived]
    op = str(new.op).partition(".")[0]
    if new.op == "not" and _whole(fed[0], old, derived) == "and":
        return "nand"
    if op not in (*ARITHMETIC, *BITWISE) or len(fed) != 1 or (op in ("sub", "div") and fed[0] is not new.operands[0]):
        return None
    return str(new.op) if _bare(fed[0]) is old or _whole(fed[0], old, derived) == new.op else None


def _selected(choice: Value, old: Value) -> str | None:
    condition, chosen, other = choice.operands
    if _bare(other) is old:
        return bound_by(condition, True, old, chosen)
    return bound_by(condition, False, old, other) if _bare(chosen) is old else None


def _of_part(new: Value, old: Value, derived: set[Value]) -> Update | None:
    """A narrow type is updated by swapping the word around it: cut out, changed, and put back."""

    def only_moves_bits(value: Value) -> bool:
        scales = value.op == "mul" and any(isinstance(e.op, int) and e.op.bit_count() == 1 for e in value.operands)
        return value.op in MASKING or scales or (value.op == "add" and merges(value))

    def merges(value: Value) -> bool:
        return sum(each in derived for each in value.operands) > 1

    changes = {str(each.op) for each in derived - {old} if not only_moves_bits(each)}
    if len(changes) != 1 or not any(map(merges, derived)):
        return None
    op, _, width = changes.pop().partition(".")
    widths = {PART_BITS[each.op] for each in new.parts() if isinstance(each.op, int) and each.op in PART_BITS}
    if op not in ARITHMETIC or not (widths or width == "16"):
        return None
    return Update(op, 16 if width else min(widths), bool(width))
