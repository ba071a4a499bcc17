"""What the sites and the other instructions of a listing amount to."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import partial
from itertools import islice

from atomics.codegen.calls import helper, never_returns
from atomics.codegen.instructions import ELSEWHERE, RETURN, Function
from atomics.codegen.isa import reader_of
from atomics.codegen.sites import find_sites
from atomics.model.sites import Site


class Trait(Enum):
    """One thing that a listing holds."""

    UPDATE = auto()  # an atomic read-modify-write in one step
    COMPARE_EXCHANGE = auto()  # that is retried
    SPIN_LOCK = auto()
    STORE = auto()  # an ordinary store, other than to the stack
    OPAQUE = auto()  # control passes to code that is not in the listing
    LIBRARY = auto()  # it calls libatomic or the OpenMP runtime


_OF_SITE = {"native": Trait.UPDATE, "cas": Trait.COMPARE_EXCHANGE, "lock": Trait.SPIN_LOCK, "library": Trait.LIBRARY}


def sites_of(isa: str, lines: list[str], *, shared_memory: bool = False) -> list[Site]:
    """Those that the code really runs through.

    An atomic through a generic pointer has spinning side branches, which only a pointer to shared memory takes.
    """
    if not (reader := reader_of(isa)):
        return []
    function = Function.of_listing(lines)
    sites = find_sites(reader, function, reader.USUAL_ARCH)
    if shared_memory or not any(site.memory == "generic" and site.mechanism == "native" for site in sites):
        return sites
    return [
        s
        for s in sites
        if not ((atomic := reader.step(function.texts, s.address).atomic) and atomic.form in ("spin", "side"))
    ]


def traits(isa: str, lines: list[str], *, shared_memory: bool = False) -> set[Trait]:
    sites = sites_of(isa, lines, shared_memory=shared_memory)
    return {_OF_SITE[site.mechanism] for site in sites if site.mechanism in _OF_SITE} | besides_sites(isa, lines)


def besides_sites(isa: str, lines: list[str]) -> set[Trait]:
    """Its ordinary stores, and its calls of code that is not known."""
    function, found = Function.of_listing(lines), set[Trait]()
    if not (reader := reader_of(isa)):
        return found
    for index in function.addresses:
        target, _, callee = reader.control(function.texts, index)
        step = reader.step(function.texts, index)
        if (name := callee or target) and not step.atomic and name != RETURN:
            found |= {Trait.OPAQUE} if name == ELSEWHERE else of_call(name, [*(f"{n}:" for n in function.labels)])
        found |= {Trait.STORE} if step.store and not step.on_stack and not step.atomic else set()
    return found


def of_call(target: str, lines: list[str]) -> set[Trait]:
    """What a call or jump to `target` adds. Code in the listing adds nothing, as it is read anyway."""
    if f"{target}:" in lines or never_returns(target):
        return set()
    return {Trait.SPIN_LOCK if (known := helper(target)) and known.form == "lock" else Trait.OPAQUE}


# Release 0.1.0 offered the rest.
TEST_DISTANCE = 12
x86_traits, aarch64_traits, sass_traits = (partial(traits, isa) for isa in ("x86_64", "aarch64", "sass"))


def is_tested(following: Iterable[str], tests: Callable[[str], bool], overwrites: Callable[[str], bool]) -> bool:
    """Whether an instruction soon tests a register, before another replaces its value."""
    return next((tests(line) for line in islice(following, TEST_DISTANCE) if tests(line) or overwrites(line)), False)
