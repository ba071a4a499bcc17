"""The user's own Kokkos, given by --kokkos: its atomics on each execution space, its Views and its runtime."""

from atomics.families.atomic import atomic
from atomics.families.runtime import ACTIONS, IN_SCRATCH, ON_VIEWS, runtime
from atomics.families.view import view
from atomics.model import Case, Measure

COMMON = ("int32", "ulong", "ulonglong", "float64")
DTYPES = (*COMMON, "int64", "longlong", "float32", "complex128")
ALL_DTYPES = (*DTYPES, "int8", "int16", "uint32")
OPS = ("add", "sub", "increment", "decrement", "min", "max", "and", "or", "xor", "exchange", "compare_exchange")
SPACES = ("serial", "openmp", "threads", "cuda")
SIZES = (256, 40_000, 1 << 20, 32 << 20)

serial = {"backend": "kokkos", "space": "serial", "threads": "all"}
openmp = {"backend": "kokkos", "space": ("openmp", "threads"), "threads": "all"}
cuda = {"backend": "kokkos", "space": "cuda"}
scattered = {
    "strategy": ("library", "scatter_view"),
    "op": "add",
    "dtype": ("int32", "float64"),
    "slots": (1, 1024, 1 << 20),
}


@atomic.sweep("quick", **serial, op="add", dtype=COMMON, slots=1)
@atomic.sweep("quick", **openmp, op="add", dtype=COMMON, slots=1)
@atomic.sweep("quick", **cuda, op="add", dtype=COMMON, threads=4096, slots=1)
@atomic.sweep("quick", backend="kokkos", space=("hip", "sycl"), op="add", dtype="int32", threads=4096, slots=1)
@atomic.sweep("default", **serial, op="add", dtype=DTYPES, slots=1)
@atomic.sweep("default", **openmp, op="add", dtype=DTYPES, slots=(1, 1024))
@atomic.sweep("default", **cuda, op="add", dtype=DTYPES, threads=4096, slots=(1, 1024))
@atomic.sweep("default", **cuda, op="add", dtype=("ulong", "ulonglong"), threads=(1024, 24576), slots=1)
@atomic.sweep("default", **openmp, strategy="scatter_view", op="add", dtype="float64", slots=1024)
@atomic.sweep("default", **cuda, strategy="scatter_view", op="add", dtype="float64", threads=4096, slots=1024)
@atomic.sweep("full", **serial, **scattered)
@atomic.sweep("full", **openmp, **scattered)
@atomic.sweep("full", **cuda, **scattered, threads=4096)
@atomic.sweep("full", **serial, op=OPS, dtype=ALL_DTYPES, slots=1)
@atomic.sweep("full", **openmp, op=OPS, dtype=ALL_DTYPES, slots=1, result=("discarded", "used"))
@atomic.sweep("full", **cuda, op=OPS, dtype=ALL_DTYPES, threads=4096, slots=1, result=("discarded", "used"))
def test_atomic(measure: Measure, case: Case) -> None:
    measure(case)


every = {"backend": "kokkos", "space": SPACES}


@view.sweep("quick", **every, action=("allocate", "deep_copy"), bytes=1 << 20)
@view.sweep("quick", **every, action="handle_copy", bytes=256)
@view.sweep("default", **every, action=("allocate", "allocate_zeroed", "deep_copy"), bytes=(256, 1 << 20))
@view.sweep("full", **every, action=("allocate", "allocate_zeroed", "deep_copy"), bytes=SIZES)
def test_view(measure: Measure, case: Case) -> None:
    measure(case)


@runtime.sweep("default", **every, action=("launch", "fence", "reduce", "view_copy", "subview"), threads=1)
@runtime.sweep("default", backend="kokkos", space=("openmp", "threads"), action="scratch_add", threads=2)
@runtime.sweep("default", **cuda, action="scratch_add", threads=256)
@runtime.sweep("full", **every, action=tuple(ACTIONS), threads=1)
@runtime.sweep("full", backend="kokkos", space=("openmp", "threads"), action=(*IN_SCRATCH, *ON_VIEWS), threads="each")
@runtime.sweep("full", **cuda, action=(*IN_SCRATCH, *ON_VIEWS), threads=(32, 256))
def test_runtime(measure: Measure, case: Case) -> None:
    measure(case)
