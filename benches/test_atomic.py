"""`slots[index] op= value`: the hardware's instruction, a CAS loop, a lock table, and two ways out of contention."""

from atomics.families.atomic import atomic
from atomics.model import Case, Measure

STRATEGIES = ("native", "cas", "lock")
DTYPES = ("int32", "int64", "float32", "float64", "complex128")
COMMON = ("int32", "float64")
SLOTS = (1, 32, 1024, 1 << 20)
ALL_SLOTS = (1, 4, 32, 256, 1024, 1 << 14, 1 << 17, 1 << 20, 1 << 23)
OPS = ("add", "sub", "min", "max", "increment", "exchange")
RESULTS = ("discarded", "used")
SCOPES = ("block", "device", "system")
ORDERS = ("relaxed", "acq_rel", "seq_cst")
NARROW = ("float16", "bfloat16", "float16x2", "bfloat16x2")
FEW = 4096  # GPU threads at which even one locked slot takes milliseconds

cpu = {"backend": "cpu", "strategy": STRATEGIES, "op": "add"}
cuda = {"backend": "cuda", "strategy": STRATEGIES, "op": "add"}
tuned = {"backend": "cuda", "strategy": ("native", "aggregated", "privatized"), "op": "add", "threads": "all"}
on_cpu = {"backend": "cpu", "strategy": ("native", "cas"), "threads": "all"}
on_cuda = {"backend": "cuda", "strategy": ("native", "cas")}


@atomic.sweep("quick", **cpu, dtype=(*COMMON, "complex128"), threads=(1, "all"), slots=(1, 1024))
@atomic.sweep("default", **cpu, dtype=DTYPES, threads=(1, "all"), slots=(1, 1024))
@atomic.sweep("default", **cpu, dtype=COMMON, threads="each", slots=1)
@atomic.sweep("default", **cpu, dtype=COMMON, threads="all", slots=SLOTS)
@atomic.sweep("default", backend="cpu", strategy="privatized", op="add", dtype=COMMON, threads="all", slots=SLOTS)
@atomic.sweep("default", backend="cpu", strategy="privatized", op="add", dtype=COMMON, threads="each", slots=1)
@atomic.sweep("full", backend="cpu", strategy="privatized", op="add", dtype=COMMON, threads="all", slots=ALL_SLOTS)
@atomic.sweep("full", **cpu, dtype=DTYPES, threads="each", slots=SLOTS)
@atomic.sweep("full", **cpu, dtype=COMMON, threads="all", slots=ALL_SLOTS)
@atomic.sweep("full", **on_cpu, op=OPS, dtype=COMMON, slots=1, result=RESULTS)
@atomic.sweep("full", **on_cpu, op="add", dtype="int32", slots=1, order=ORDERS)
@atomic.sweep("full", **on_cpu, op="add", dtype="int32", slots=16, indices="own", layout=("packed", "padded"))
@atomic.sweep("full", **cpu, dtype=COMMON, threads="all", slots=SLOTS[1:], indices="skewed")
@atomic.sweep("quick", **cuda, dtype=(*COMMON, "complex128"), threads=FEW, slots=(1, 1024))
@atomic.sweep("default", **cuda, dtype=DTYPES, threads=FEW, slots=(1, 1024))
@atomic.sweep("default", **cuda, dtype=COMMON, threads=(FEW, "all"), slots=SLOTS)
@atomic.sweep("default", **cuda, dtype="float64", threads=(256, 1024, 16384), slots=1)
@atomic.sweep("default", **cuda, dtype="int64", threads=(1024, 24576), slots=1)
@atomic.sweep("default", **on_cuda, op="add", dtype="int32", threads=FEW, slots=1024, order=ORDERS)
@atomic.sweep(
    "default", backend="cuda", strategy="native", op="add", dtype="int32", threads=256, slots=1024, scope=SCOPES
)
@atomic.sweep("default", **tuned, dtype=COMMON, slots=SLOTS)
@atomic.sweep("default", backend="cuda", strategy="native", op="add", dtype=NARROW, threads=FEW, slots=1024)
@atomic.sweep("full", **cuda, dtype=NARROW, threads=(FEW, "all"), slots=SLOTS)
@atomic.sweep("full", **tuned, dtype=DTYPES[:4], slots=ALL_SLOTS)
@atomic.sweep("full", **tuned, dtype=COMMON, slots=SLOTS[1:], indices="skewed")
@atomic.sweep("full", **cuda, dtype=DTYPES, threads=(FEW, "all"), slots=ALL_SLOTS)
@atomic.sweep("full", **on_cuda, op=OPS, dtype=COMMON, threads=FEW, slots=(1, 1024), result=RESULTS)
@atomic.sweep("full", **on_cuda, op="add", dtype="int32", threads=FEW, slots=1024, order=ORDERS, scope=SCOPES[1:])
@atomic.sweep("full", **on_cuda, op="add", dtype="int32", threads=256, slots=1024, order=ORDERS, scope=SCOPES)
@atomic.sweep("full", **on_cuda, op="add", dtype=DTYPES[:4], threads=FEW, slots=(1, 1024), memory="shared")
@atomic.sweep("full", **cuda, dtype=COMMON, threads=FEW, slots=SLOTS[1:], indices="skewed")
def test_atomic(measure: Measure, case: Case) -> None:
    measure(case)
