"""What each target can do in one atomic instruction, whatever a library makes of it."""

from atomics.audit.cells import Cell
from atomics.codegen.isa import reader_of
from atomics.model.sites import Update
from atomics.model.targets import Target


def has_instruction(target: str, cell: Cell) -> bool:
    """`target` is an architecture, such as "x86_64", "aarch64+lsfe" or "sm_90"."""
    ctype, reader = cell.ctype, reader_of(Target(target).isa)
    parts = 2 if ctype.kind == "composite" else 1
    # A view's operator gives a value back, though a probe ignores it.
    discarded = cell.operation.form == "discard"
    update = Update(cell.operation.action, 8 * ctype.size, ctype.kind != "integer", cell.memory, parts, discarded)
    return bool(reader and reader.has_instruction(target, update))
