"""The axes that several bench files share."""

from atomics.harness.axes import THREADS, Choice, Count, Family

SPACE = Choice("serial", "openmp", "cuda")  # Kokkos' execution spaces

atomic = Family(
    "atomic",
    backend=Choice("cpu", "cuda", "kokkos"),
    space=SPACE,
    strategy=Choice("native", "cas", "lock", "aggregated", "privatized", "library"),
    op=Choice(
        *("add", "sub", "min", "max", "increment", "exchange"),
        *("decrement", "and", "or", "xor", "compare_exchange"),
    ),
    dtype=Choice(
        *("int32", "int64", "float32", "float64", "complex128"),
        *("int8", "int16", "uint32", "ulong", "longlong", "ulonglong"),
    ),
    threads=THREADS,
    slots=Count(1 << 28),
    result=Choice("discarded", "used", optional=True),
    order=Choice("relaxed", "acq_rel", "seq_cst", optional=True),
    scope=Choice("device", "block", "system", optional=True),
    memory=Choice("global", "shared", optional=True),
    layout=Choice("packed", "padded", optional=True),  # padded: each slot has two cache lines to itself
    indices=Choice("uniform", "skewed", "own", optional=True),  # own: thread t updates only slot t % slots
)
