"""The types that an atomic can work on: one row each, for the benches and the audit alike."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["integer", "real", "composite"]


@dataclass(frozen=True)
class DType:
    """A C++ type. Distinct types of one width are distinct rows, because libraries treat them differently."""

    name: str  # in C++, and in an audit
    short: str  # for a column's head
    size: int
    kind: Kind = "integer"
    alias: str | None = None  # what generated C++ calls it, if not its name
    numpy: str | None = None  # its value on the benches' dtype axis; None if it is only audited
    own: bool = False  # the CPU and CUDA backends time it, and not only Kokkos
    narrow: str | None = None  # PTX's name for a 16-bit float or a pair of them, which only the CUDA backend times

    @property
    def unsigned(self) -> bool:
        return self.name.startswith("unsigned")


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("char", "char", 1),
        DType("signed char", "schar", 1, numpy="int8"),
        DType("unsigned char", "uchar", 1),
        DType("short", "short", 2, numpy="int16"),
        DType("unsigned short", "ushort", 2),
        DType("int", "int", 4, numpy="int32", own=True),
        DType("unsigned int", "uint", 4, numpy="uint32"),
        DType("long", "long", 8, numpy="int64", own=True),
        DType("unsigned long", "ulong", 8, numpy="ulong"),
        DType("long long", "llong", 8, numpy="longlong"),
        DType("unsigned long long", "ullong", 8, numpy="ulonglong"),
        DType("half", "half", 2, "real", "Half", "float16", narrow="f16"),
        DType("bfloat16", "bf16", 2, "real", "BFloat", "bfloat16", narrow="bf16"),
        DType("float", "float", 4, "real", numpy="float32", own=True),
        DType("double", "double", 8, "real", numpy="float64", own=True),
        DType("complex<float>", "cfloat", 8, "composite", "Complex<float>"),
        DType("complex<double>", "cdouble", 16, "composite", "Complex<double>", "complex128", own=True),
        DType("24-byte struct", "24B", 24, "composite", "Triple"),
    )
}
# No library has an atomic for these, so they are timed and not audited.
PAIRS = (
    DType("half2", "half2", 4, "composite", numpy="float16x2", narrow="f16x2"),
    DType("bfloat162", "bf162", 4, "composite", numpy="bfloat16x2", narrow="bf16x2"),
)
TIMED_DTYPES = {dtype.numpy: dtype for dtype in (*DTYPES.values(), *PAIRS) if dtype.numpy}
