"""Samples as parts of a program: its functions, its allocator, and its waiting in runtimes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from atomics.model.parts import ALLOCATOR, AT_ATOMICS, IN_ALLOCATOR, OTHER_FUNCTIONS
from atomics.trace.hot_code import ARCH, Binary, Body
from atomics.trace.ledger import Ledger, labelled, readable
from atomics.trace.sampling import Profile, is_runtime, library_name

LEAST_SHARE = 0.001  # of all samples, for a function without sites to be a case of its own
LEAST_IN_KERNEL = 0.05  # of a kernel's samples, for a function's sites to be the kernel's
NEAR_A_CALL = 32  # bytes

Key = tuple[str, str]


class Code(NamedTuple):
    """One function of one file."""

    file: str
    start: int


def enter_samples(
    ledger: Ledger, profiles: Mapping[int, Profile], binary: Callable[[str], Binary], cuda_is_timed: bool
) -> dict[str, float]:
    """Gives the shares of all samples that are at atomic sites and in the allocator."""
    places = {place for profile in profiles.values() for place in profile.samples}
    located = {place: (0, 0) if is_runtime(place.file) else binary(place.file).locate(place.offset) for place in places}
    codes = {Code(place.file, start) for place, (_, start) in located.items()}
    bodies: dict[Code, Body] = {}
    for file in {code.file for code in codes if code.start}:
        starts = [code.start for code in codes if code.file == file]
        bodies |= {Code(file, start): body for start, body in binary(file).bodies(starts).items()}
    symbols = {code: binary(code.file).symbols.get(code.start, "") if code.start else "" for code in codes}
    callees = {callee for body in bodies.values() for callee in body.calls.values() if isinstance(callee, str)}
    names, labels = readable({*symbols.values(), *callees}), labelled({place.kernel for place in places})
    keys = {code: _key(code, names[symbol], binary) for code, symbol in symbols.items()}

    members: dict[Key, Counter[Code]] = defaultdict(Counter)  # each part's samples, by function
    kernels: dict[Key, Counter[str]] = defaultdict(Counter)  # a function's samples, by the kernel that they were in
    hits: dict[Code, Counter[int]] = defaultdict(Counter)
    at_sites, in_allocator = Counter[str](), 0  # the first by kernel
    for execution, profile in profiles.items():
        for place, count in profile.samples.items():
            address, start = located[place]
            code, label, seconds = Code(place.file, start), labels[place.kernel], count * profile.period
            entry, on_clock = ledger[keys[code]], 0 if label else profile.periods.get(place, 0) * profile.period
            entry.least = profile.period / 2
            if not is_runtime(place.file):
                entry.add(execution, seconds, own=on_clock)
            else:  # the calls of CUDA's runtime are timed one by one
                entry.add(execution, seconds, shared=on_clock * (not cuda_is_timed or not _is_cudas(place.file)))
            if code in bodies and address in bodies[code].at_sites:
                entry.shares[AT_ATOMICS] += seconds
                at_sites[label] += count
            in_allocator += count * (keys[code][1] == ALLOCATOR)
            hits[code][address] += count
            members[keys[code]][code] += count
            kernels[keys[code]][label] += count
            if ("kernel", label) in ledger:
                members["kernel", label][code] += count

    total = sum(own.total() for own in hits.values())
    holding = {key: [code for code in own if code in bodies] for key, own in members.items() if key[1] != ALLOCATOR}
    for key, own in members.items():
        if key[0] != "kernel":
            file, label = own.most_common(1)[0][0].file, kernels[key].most_common(1)[0][0]
            facts = {"library": ".so" in file and library_name(file), "within": label, "waiting": is_runtime(file)}
            ledger[key].params |= {name: value for name, value in facts.items() if value}
            if own.total() < LEAST_SHARE * total and not any(bodies[code].sites for code in holding.get(key, ())):
                ledger.fold(key, ("function", OTHER_FUNCTIONS))
                holding.pop(key, None)

    def hottest_calls(code: Code) -> dict[str, int]:
        """Of the calls of one callee, the one with the most samples around it."""
        calls = {at: names[callee] for at, callee in bodies[code].calls.items() if isinstance(callee, str)}
        heat = {at: sum(hits[code][near] for near in range(at - NEAR_A_CALL, at + NEAR_A_CALL)) for at in calls}
        return {calls[at]: at for at in sorted(calls, key=heat.__getitem__)}

    calls = {code: hottest_calls(code) for own in holding.values() for code in own}
    sampled = {names[symbol] for symbol in symbols.values()}
    for file in {code.file for code in calls}:  # at once, since reading line tables is slow
        own_codes = [code for code in calls if code.file == file]
        wanted = [at for code in own_codes for callee, at in calls[code].items() if callee in sampled]
        binary(file).lines([*wanted, *(site.address for code in own_codes for site in bodies[code].sites)])
    for key, own_codes in holding.items():
        entry, counts = ledger[key], members[key]
        for code in sorted(own_codes, key=counts.__getitem__):
            lines = binary(code.file).lines(())
            entry.calls |= {callee: lines.get(at) for callee, at in calls[code].items()}
            if key[0] == "function" or counts[code] >= LEAST_IN_KERNEL * counts.total():
                entry.isa = ARCH
                entry.sites += [replace(site, source=lines.get(site.address)) for site in bodies[code].sites]
        if key[0] == "kernel":
            entry.shares[AT_ATOMICS] = entry.total * at_sites[key[1]] / counts.total()
    return {AT_ATOMICS: at_sites.total() / total, IN_ALLOCATOR: in_allocator / total} if total else {}


def _key(code: Code, name: str, binary: Callable[[str], Binary]) -> Key:
    """What was stripped has an address that means nothing in another build, so each file's is one part."""
    library = library_name(code.file)
    if is_runtime(code.file):
        return "function", "the collector" if library == "libatomics-collector" else f"inside {library}"
    if code.start and binary(code.file).allocates(code.start):
        return "allocation", ALLOCATOR
    if not name and (not code.file or code.file.startswith("//")):
        return "function", "generated code"
    return "function", name or "unnamed code" + f" in {library}" * (".so" in code.file or code.file.startswith("["))


def _is_cudas(file: str) -> bool:
    return library_name(file).startswith(("libcu", "libnvidia", "libatomics"))
