"""Numbers as people read them."""

from atomics.model import Params, Value

TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"), (1e-12, "ps"))
SIZE_UNITS = ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (10**9, "GB"), (10**6, "MB"), (10**3, "kB"))
ABSENT = "-"


def figure(number: float) -> str:
    """Three significant digits, or all the whole ones."""
    rounded = float(f"{number:.3g}")
    return f"{number:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ABSENT
    rounded = float(f"{seconds:.3g}")  # first, or 999.9 ns would read "1,000 ns"
    scale, unit = next((pair for pair in TIME_UNITS if rounded >= pair[0]), TIME_UNITS[-1])
    return f"{figure(rounded / scale)} {unit}"


def factor(ratio: float | None) -> str:
    """A ratio, such as "2.10x"."""
    return ABSENT if ratio is None else f"{figure(ratio)}x"


def size(count: int) -> str:
    for scale, unit in sorted(SIZE_UNITS, reverse=True):
        if count >= scale and count % scale == 0:
            return f"{count // scale} {unit}"
    return f"{count:,} B"


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "3 cases"."""
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def axis_value(axis: str, value: Value) -> str:
    if type(value) is int:
        return size(value) if axis == "bytes" else f"{value:,}"
    return ABSENT if value is None else str(value)


def described(params: Params) -> str:
    """Axis values as a phrase: "cpu, add, int32, 2 threads, 1 slot, touch"."""
    return ", ".join(_phrase(axis, value) for axis, value in params.items())


def _phrase(axis: str, value: Value) -> str:
    if axis in ("threads", "slots") and isinstance(value, int):
        return counted(value, axis.removesuffix("s"))
    if axis in ("backend", "space", "strategy", "op", "dtype", "allocator", "bytes"):
        return axis_value(axis, value)
    return axis if value == "yes" else f"{axis}={value}"
