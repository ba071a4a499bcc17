"""Allocating and copying Kokkos Views."""

from atomics.families import register
from atomics.model.axes import SPACE, Choice, Count, Family

view = Family(
    "view",
    backend=Choice("kokkos"),
    space=SPACE,
    action=Choice("allocate", "allocate_zeroed", "deep_copy", "handle_copy", "space_allocate", "cuda_malloc"),
    bytes=Count(1 << 32),
)
register(view, kokkos=f"{__name__}.kokkos:KokkosView")
