"""OpenMP's `atomic` construct."""

from atomics.audit.cells import SYMBOLS, UNARY, Cell
from atomics.audit.libraries import ORDERS, Adapter, Library
from atomics.audit.toolchain import Request, from_headers
from atomics.model.targets import HOST

_PRELUDE = """
@PROBE@
@TYPES@
template <class Real> struct Builtin;
template <> struct Builtin<float> { using type = __complex__ float; };
template <> struct Builtin<double> { using type = __complex__ double; };
#define Complex BuiltinComplex  // the construct takes no class
template <class Real> using Complex = typename Builtin<Real>::type;
"""


def open_openmp(_: None, request: Request) -> Library:
    return Library(
        name="OpenMP",
        environment={},
        default_arch=HOST,
        toolchain=lambda arch: from_headers(arch, ["-std=c++17", "-fopenmp"], request),
        prelude=_PRELUDE,
        spellings=_spellings,
        orders=ORDERS,
        platforms=(HOST,),
    )


def _spellings(cell: Cell) -> list[str]:
    action, form = cell.operation.action, cell.operation.form
    if cell.ctype.size > 16:
        return []
    if action in SYMBOLS:
        clause, update = "", f"x{SYMBOLS[action]}{'' if action in UNARY else ' v'};"
    elif action == "exchange":
        clause, update = "", "x = v;"
    else:  # from OpenMP 5.1
        test = {"min": "v < x", "max": "x < v", "compare_exchange": "x == expected"}[action]
        clause, update = "compare", f"if ({test}) {{ x = v; }}"
    body = {"old": f"{{ seen = x; {update} }}", "new": f"{{ {update} seen = x; }}"}.get(form)
    pragma = f'_Pragma("omp atomic {clause} {"capture" if body else ""} {cell.order}")'
    return [f"T &x = *p, seen; {pragma} {body or update} {'*out = seen' if body else ''}"]


ADAPTER = Adapter("openmp", "OpenMP", None, "`omp atomic`, as --compiler makes it.", open_openmp, is_builtin=True)
