"""Which mechanism a piece of machine code uses for its atomic operation: a fold over its sites."""

from collections.abc import Iterable
from functools import lru_cache

from atomics.codegen.traits import Trait, besides_sites, sites_of
from atomics.model import Code, Mechanism
from atomics.model.sites import Site

SLOWEST_FIRST: tuple[Mechanism, ...] = ("lock", "library", "cas", "native")


def slowest(sites: Iterable[Site]) -> Mechanism | None:
    """None if there are only fences."""
    found = {site.mechanism for site in sites}
    return next((mechanism for mechanism in SLOWEST_FIRST if mechanism in found), None)


def classify(
    isa: str,
    lines: list[str],
    *,
    asks_for_compare_exchange: bool = False,
    shared_memory: bool = False,
    computes: bool = False,
) -> Mechanism:
    """With `computes`, the code is known to do more than swap, so a compare-exchange in it must be retried somewhere.

    That settles a loop which lies in one function while its compare-exchange lies in another.
    """
    return _classified(isa, tuple(lines), shared_memory, computes and not asks_for_compare_exchange)


@lru_cache(maxsize=4096)  # many cases share one listing
def _classified(isa: str, lines: tuple[str, ...], shared_memory: bool, computes: bool) -> Mechanism:
    sites = sites_of(isa, list(lines), shared_memory=shared_memory)
    if (mechanism := slowest(sites)) == "native" and computes and any(s.op == "compare_exchange" for s in sites):
        return "cas"
    if mechanism:
        return mechanism
    return "plain" if besides_sites(isa, list(lines)) == {Trait.STORE} else "unknown"


def read_code(isa: str, lines: list[str], *, atomic: bool = True) -> Code:
    return Code(isa, classify(isa, lines) if atomic else None, "\n".join(lines))
