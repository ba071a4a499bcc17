"""The atomics that miss an instruction their hardware has, and the nearest spelling that gets it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from atomics.audit.cells import OPERATIONS, UNSAFE_FLAG, Cell
from atomics.model import Measurement, Mechanism
from atomics.model.dtypes import DTYPES

_AS_ADDITION = {"sub": "the negated value", "inc": "1", "dec": "-1"}

Change = tuple[Cell, list[str]]  # another cell, and the words for each thing that differs


def is_missed(measurement: Measurement) -> bool:
    """Whether it loops or locks where the hardware has one instruction."""
    return (
        measurement.mechanism in ("cas", "lock", "library") and measurement.case.params.get("hardware_has_it") is True
    )


def remedy(cell: Cell, mechanisms: Mapping[Cell, Mechanism | None], *, gpu: bool, amd: bool = False) -> str:
    """The fewest changes that lead to a cell which this same audit found native."""
    native = [
        (retyped, [*type_words, *operation_words, *setting_words])
        for weakened, setting_words in _settings(cell)
        for respelt, operation_words in _operations(weakened)
        for retyped, type_words in _types(respelt)
        if mechanisms.get(retyped) == "native"
    ]
    if not native and gpu and not amd and cell.ctype.kind == "composite" and cell.operation.action in ("add", "sub"):
        return "CUDA's atomicAdd on a float2 is one instruction; it is atomic for each part, and not for the whole"
    if not native:
        return f"bypass the library, with {'CUDA intrinsics' if gpu and not amd else 'compiler builtins'} or assembly"
    nearest, words = min(native, key=lambda change: len(change[1]))
    return f"{' with '.join(words)} is native here{' and has the same width' if nearest.ctype != cell.ctype else ''}"


def _settings(cell: Cell) -> Iterator[Change]:
    yield cell, []
    yield replace(cell, unsafe=True), [f"{UNSAFE_FLAG} (which loses updates to managed and pinned memory)"]
    yield replace(cell, order="relaxed"), ["relaxed order (and your own fences)"]
    if cell.scope == "block":  # a wider scope is always safe; a narrower one is not
        yield replace(cell, scope="device"), ["device scope"]
        yield replace(cell, order="relaxed", scope="device"), ["relaxed order (and your own fences)", "device scope"]


def _operations(cell: Cell) -> Iterator[Change]:
    yield cell, []
    if fetch := OPERATIONS.get(f"fetch_{cell.operation.action}"):
        yield replace(cell, operation=fetch), ["the `fetch_` form"]
    if operand := _AS_ADDITION.get(cell.operation.action):
        yield replace(cell, operation=OPERATIONS["fetch_add"]), [f"`fetch_add` of {operand}"]


def _types(cell: Cell) -> Iterator[Change]:
    yield cell, []
    ctype = cell.ctype
    twins = [
        each
        for each in DTYPES.values()
        if (each.size, each.kind) == (ctype.size, "integer") == (ctype.size, ctype.kind)
    ]
    for twin in sorted(twins, key=lambda each: each.unsigned != ctype.unsigned):
        if twin.unsigned == ctype.unsigned or cell.operation.action not in ("min", "max"):
            yield replace(cell, ctype=twin), [f"`{twin.name}`"]
