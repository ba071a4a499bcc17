"""The remedies that several instruction sets share."""

from atomics.codegen.instructions import Atomic
from atomics.model.sites import SiteMechanism, Update

OTHER_TYPE = "use a type that `atomics audit` shows as native in your library"
NARROWER_SCOPE = (
    "this is atomic for the whole system; device scope is cheaper if only this GPU's threads share the data"
)
SWAPS = ("exchange", "compare_exchange")
SUMS = ("add", "sub", "inc", "dec", "increment", "decrement")
BOUNDS = ("min", "max")
BITWISE = ("and", "or", "xor")


def on_host(mechanism: SiteMechanism, atomic: Atomic, update: Update | None, missed: bool) -> str | None:
    if mechanism == "library" and missed:
        return "let the compiler inline it: align the variable to its size, and drop -fno-inline-atomics"
    if mechanism == "library" and atomic.op is None:
        return "the OpenMP runtime takes a lock here; use a reduction, or `omp atomic` on a type of 8 bytes or less"
    if missed and update:
        method = update.op if update.op in SWAPS else f"fetch_{update.op}"
        return f"call std::atomic_ref's {method}, or {OTHER_TYPE}"
    if mechanism == "cas" and update and update.real:
        return "no instruction does this in floating point; under contention, sum in each thread and combine at the end"
    return None
