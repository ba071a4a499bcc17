"""`slots[index] op= value`, by each strategy."""

from atomics.families import register
from atomics.families.atomic.strategies import STRATEGIES
from atomics.families.atomic.tables import SUMMARY, SWEEPS
from atomics.model.axes import SPACE, THREADS, Choice, Count, Family
from atomics.model.dtypes import TIMED_DTYPES

atomic = Family(
    "atomic",
    backend=Choice("cpu", "cuda", "kokkos"),
    space=SPACE,
    strategy=Choice(*STRATEGIES),
    op=Choice(
        *("add", "sub", "min", "max", "increment", "exchange"),
        *("decrement", "and", "or", "xor", "compare_exchange"),
    ),
    dtype=Choice(*sorted(TIMED_DTYPES, key=lambda name: not TIMED_DTYPES[name].own)),
    threads=THREADS,
    slots=Count(1 << 28),
    result=Choice("discarded", "used", optional=True),
    order=Choice("relaxed", "acq_rel", "seq_cst", optional=True),
    scope=Choice("device", "block", "system", optional=True),
    memory=Choice("global", "shared", optional=True),
    layout=Choice("packed", "padded", optional=True),  # padded: each slot has two cache lines to itself
    indices=Choice("uniform", "skewed", "own", optional=True),  # own: thread t updates only slot t % slots
)
atomic.versions["strategy", "privatized"] = 2  # the code of `scatter_add`
register(
    atomic,
    SUMMARY,
    SWEEPS,
    cpu=f"{__name__}.cpu:CpuAtomic",
    cuda=f"{__name__}.cuda:CudaAtomic",
    kokkos=f"{__name__}.kokkos:KokkosAtomic",
)
