"""The standard library's `std::atomic_ref`."""

from atomics.audit.cells import Cell
from atomics.audit.libraries import ORDERS, Adapter, Library, on_reference
from atomics.audit.toolchain import Request, from_headers
from atomics.model.targets import HOST

NAME = "std::atomic_ref"


def open_std(_: None, request: Request) -> Library:
    return Library(
        name=NAME,
        environment={},
        default_arch=HOST,
        toolchain=lambda arch: from_headers(arch, ["-std=c++20"], request),
        prelude="#include <atomic>\n@PROBE@\n@TYPES@",
        spellings=_spellings,
        orders=ORDERS,
        platforms=(HOST,),
    )


def _spellings(cell: Cell) -> list[str]:
    return on_reference("std::atomic_ref<T>(*p)", f"std::memory_order_{cell.order}", cell)


ADAPTER = Adapter("std", NAME, None, "std::atomic_ref, with --compiler's own library.", open_std, is_builtin=True)
