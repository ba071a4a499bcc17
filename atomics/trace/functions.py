"""Samples as parts of a program: its functions, its allocator, and its waiting in runtimes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from atomics.model.parts import ALLOCATOR, AT_ATOMICS, IN_ALLOCATOR, OTHER_FUNCTIONS, UNNAMED_CODE
from atomics.trace.hot_code import ARCH, Binary, Body
from atomics.trace.ledger import Ledger, labelled, readable
from atomics.trace.sampling import Profile, is_runtime, library_name

LEAST_SHARE = 0.001  # of all samples, for a function without sites to be a case of its own
LEAST_IN_PART = 0.05  # of the samples of a part with several functions, such as a kernel, for one's sites to be listed
LEAST_AT_CALL = 0.01  # of a function's samples, for a call to be hot
NEAR_A_CALL = 64  # bytes
MOSTLY = 0.8

Key = tuple[str, str]  # of a part: its kind and name


class Code(NamedTuple):
    """One function of one file."""

    file: str
    start: int


class Samples:
    """Those of several executions, by the function that they fell in."""

    def __init__(self, profiles: Mapping[int, Profile], binary: Callable[[str], Binary]) -> None:
        self._profiles, self._binary = profiles, binary
        places = {place for profile in profiles.values() for place in profile.samples}
        self._located = {p: (0, 0) if is_runtime(p.file) else binary(p.file).locate(p.offset) for p in places}
        codes = {Code(place.file, start) for place, (_, start) in self._located.items()}
        self._bodies: dict[Code, Body] = dict.fromkeys(codes, Body())
        for file in {code.file for code in codes if code.start}:
            starts = [code.start for code in codes if code.file == file]
            self._bodies |= {Code(file, start): body for start, body in binary(file).bodies(starts).items()}
        self._symbols = {code: binary(code.file).symbols.get(code.start, "") if code.start else "" for code in codes}
        callees = {each for body in self._bodies.values() for each in body.calls.values() if isinstance(each, str)}
        self._names = readable({*self._symbols.values(), *callees})
        self._keys = {code: self._key(code) for code in codes}
        self._labels = labelled({place.kernel for place in places})

        self._hits: dict[Code, Counter[int]] = defaultdict(Counter)  # by address
        self._members: dict[Key, Counter[Code]] = defaultdict(Counter)  # of functions and of Kokkos' host kernels
        self._kernels: dict[Key, Counter[str]] = defaultdict(Counter)  # that a function's samples were in
        self._at_sites, self._by_name = Counter[str](), Counter[str]()  # the first by kernel

    def enter(self, ledger: Ledger, *, cuda_is_timed: bool) -> dict[str, float]:
        """Gives the shares of all samples that are at atomic sites and in the allocator."""
        for execution, profile in self._profiles.items():
            self._enter_times(ledger, execution, profile, cuda_is_timed)
        total, in_allocator = self._by_name.total(), self._members.get(("allocation", ALLOCATOR), Counter()).total()
        for key, own in list(self._members.items()):
            if key[0] == "kernel":
                ledger[key].shares[AT_ATOMICS] = ledger[key].total * self._at_sites[key[1]] / own.total()
            elif own.total() < LEAST_SHARE * total and not any(self._bodies[code].sites for code in own):
                ledger.fold(key, ("function", OTHER_FUNCTIONS))
                del self._members[key]
            else:
                file = own.most_common(1)[0][0].file
                label = next((name for name, count in self._kernels[key].items() if count >= MOSTLY * own.total()), "")
                facts = {"library": ".so" in file and library_name(file), "within": label, "waiting": is_runtime(file)}
                ledger[key].params |= {name: value for name, value in facts.items() if value}
        self._members.pop(("allocation", ALLOCATOR), None)  # its locks and calls are nothing that a user can change
        self._enter_code(ledger)
        return {AT_ATOMICS: self._at_sites.total() / total, IN_ALLOCATOR: in_allocator / total} if total else {}

    def _enter_times(self, ledger: Ledger, execution: int, profile: Profile, cuda_is_timed: bool) -> None:
        for place, count in profile.samples.items():
            address, start = self._located[place]
            code, label, seconds = Code(place.file, start), self._labels[place.kernel], count * profile.period
            entry = ledger[key := self._keys[code]]
            entry.least = profile.period / 2
            on_clock = 0 if label else profile.periods.get(place, 0) * profile.period  # or it is the kernel's
            if not is_runtime(place.file):
                entry.add(execution, seconds, own=on_clock)
            else:  # the calls of CUDA's runtime are timed one by one
                is_timed = cuda_is_timed and library_name(place.file).startswith(("libcu", "libnvidia", "libatomics"))
                entry.add(execution, seconds, shared=0 if is_timed else on_clock)
            if address in self._bodies[code].at_sites:
                entry.shares[AT_ATOMICS] += seconds
                self._at_sites[label] += count
            self._hits[code][address] += count
            self._by_name[self._names[self._symbols[code]]] += count
            self._members[key][code] += count
            self._kernels[key][label] += count
            if ("kernel", label) in ledger:
                self._members["kernel", label][code] += count

    def _enter_code(self, ledger: Ledger) -> None:
        calls = {code: self._calls(code) for own in self._members.values() for code in own}
        wanted: dict[str, list[int]] = defaultdict(list)
        for code, own in calls.items():
            wanted[code.file] += [*filter(None, own.values()), *(site.address for site in self._bodies[code].sites)]
        # At once for each file, since reading its line tables is slow.
        lines = {file: self._binary(file).lines(addresses) if addresses else {} for file, addresses in wanted.items()}
        for key, counts in self._members.items():
            entry = ledger[key]
            for code, count in reversed(counts.most_common()):
                is_main, own_lines = count >= LEAST_IN_PART * counts.total(), lines[code.file]
                entry.calls = dict.fromkeys(calls[code]) | entry.calls
                if is_main:
                    entry.calls |= {callee: own_lines.get(at) or "" for callee, at in calls[code].items() if at}
                    entry.sites += [
                        replace(site, source=own_lines.get(site.address)) for site in self._bodies[code].sites
                    ]
                    entry.isa = ARCH

    def _calls(self, code: Code) -> dict[str, int | None]:
        """Each callee, with the address of a hot call of it: the callee ran, and it or the call took much time."""
        hits, found = self._hits[code], dict[str, int | None]()
        calls = {at: self._names[callee] for at, callee in self._bodies[code].calls.items() if isinstance(callee, str)}
        heat = {at: sum(hits[near] for near in range(at - NEAR_A_CALL, at + NEAR_A_CALL)) for at in calls}
        for at in sorted(calls, key=heat.__getitem__):
            ran = self._by_name[calls[at]]
            is_hot = ran and (heat[at] >= LEAST_AT_CALL * hits.total() or ran >= hits.total())
            found[calls[at]] = at if is_hot else None
        found.pop(self._names[self._symbols[code]], None)  # such as a Kokkos kernel's call of its own functor
        return found

    def _key(self, code: Code) -> Key:
        """What was stripped has an address that means nothing in another build, so each file's is one part."""
        name, library = self._names[self._symbols[code]], library_name(code.file)
        if is_runtime(code.file):
            return "function", "the collector" if library == "libatomics-collector" else f"inside {library}"
        if code.start and self._binary(code.file).allocates(code.start):
            return "allocation", ALLOCATOR
        if not code.file or code.file.startswith("//"):
            return "function", "generated code"
        is_library = ".so" in code.file or code.file.startswith("[")  # two builds of a program often differ in name
        return "function", name or f"{UNNAMED_CODE} in {library if is_library else 'the program'}"
