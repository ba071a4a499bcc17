"""What each target can do in one atomic instruction, whatever a library makes of it."""

from atomics.audit.cells import BITWISE, SWAPS, Cell
from atomics.model.targets import Target


def has_instruction(target: str, cell: Cell) -> bool:
    """`target` is "x86_64", "aarch64" or a CUDA architecture such as "sm_90"."""
    if Target(target).platform == "cuda":
        return _on_cuda(int("".join(filter(str.isdigit, target))), cell)
    action, ctype = cell.operation.action, cell.ctype
    if action in SWAPS:
        return ctype.size <= (16 if action == "compare_exchange" else 8)
    if ctype.kind != "integer":
        return False
    if target == "aarch64":
        return True  # LSE, from Armv8.1
    if action in BITWISE:
        return cell.operation.form == "discard"  # `lock or` gives no value back
    return action not in ("min", "max")


def _on_cuda(architecture: int, cell: Cell) -> bool:
    action, ctype = cell.operation.action, cell.ctype
    if action in SWAPS:
        return ctype.size in (4, 8) or (ctype.size == 16 and architecture >= 90)
    if cell.memory == "shared":  # the assembler itself makes a loop of the rest
        return ctype.kind == "integer" and ctype.size == 4
    if ctype.kind == "real":
        return action not in ("min", "max") and (ctype.size == 4 or architecture >= 60)
    return ctype.kind == "integer" and ctype.size >= 4
