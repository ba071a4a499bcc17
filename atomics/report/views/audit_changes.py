"""Two audits: the cells that changed as a grid for each setting, with the remedies."""

from atomics.analysis.compare import Comparison
from atomics.audit.remedies import is_missed
from atomics.model import Measurement
from atomics.report.blocks import Block, Lines, Section
from atomics.report.grouping import grouped
from atomics.report.units import counted
from atomics.report.views.audits import grid, mark_of, miss_lines, setting_of

UNSAFE = "threads that share such a variable lose updates; build the library with a threaded backend, or use one thread"
UNREAD = "check the compiler's flags for ones that turn atomics into calls; `atomics show RUN --code` prints the code"


def audit_changes(comparison: Comparison) -> list[Section]:
    pairs = [(base, new) for base, new in comparison.sides.values() if base and new and base.code and new.code]
    before = {new.case.id: base for base, new in pairs}
    changed = [new for base, new in pairs if base.mechanism != new.mechanism]
    if not changed:
        return []

    def change(new: Measurement) -> str:
        return f"{before[new.case.id].mechanism} > {mark_of(new)}"

    kinds = grouped(changed, lambda new: f"{before[new.case.id].mechanism} became {new.mechanism}")
    lines = [f"{what}: {counted(len(cases), 'case')}{_meaning(what)}" for what, cases in kinds.items()]
    blocks: list[Block] = [Lines("What changed", lines)]
    for setting, cases in grouped(changed, setting_of).items():
        was = {before[each.case.id].mechanism for each in cases}
        how, mark = (f"all {was.pop()} before", mark_of) if len(was) == 1 else ("as base > new", change)
        table = grid(f"Changed cells, {how}: {setting}", cases, mark)
        table.notes += [f"remedy for {line}" for line in miss_lines([each for each in cases if is_missed(each)])]
        blocks.append(table)
    return [Section(f"Changed: {counted(len(changed), 'case')}", blocks, urgent=True)]


def _meaning(change: str) -> str:
    if change.endswith("unknown"):
        return f"; they can no longer be vouched for: {UNREAD}"
    if change.startswith("unknown"):
        return ""
    if change.endswith("plain"):
        return f"; a loss of atomicity: {UNSAFE}"
    return "; they are atomic now, which costs time" if change.startswith("plain") else ""
