"""Why a part of a traced program takes longer, from what the two traces record besides its time."""

import re
from collections.abc import Iterator
from math import inf

from atomics.analysis.compare.scans import SLOW, changed_sites
from atomics.model import Finding, Measurement, Run
from atomics.model.parts import (
    ALLOCATOR,
    AT_ATOMICS,
    COUNT,
    FAILURES,
    FAULTS,
    OWN,
    POOL_RELEASE,
    SHARED,
    SYSTEM,
    UNNAMED_CODE,
    program_of,
    ran_on_gpu,
)
from atomics.model.sites import Site

NOTABLE_COUNT = 1.1
LEAST_OF_RISE = 0.1  # for the atomics to be named as the cause of it
LEAST_FELT = 0.02  # of the program's time
NAMED = 2
ALLOCATING = re.compile(r"(?:[mc]|re|aligned_)alloc$|posix_memalign$|operator new")
LOCKING_LIBRARY = re.compile(r"lib(?:atomic|gomp|omp|iomp5)")
SITE_CHANGE = re.compile(r"native became|new (?!native)|wider|(?:cas|lock|library) became native")
# Programs ask these in order to learn the answer, so a refusal is no fault.
QUESTION = re.compile(r"Get(?!MemHandle|EventHandle)|Query|CanAccess|Occupancy")
TIMED_OPS = ("sub", "min", "max", "exchange", "increment")
EFFECT = "its waiting is an effect, and is counted where the work is"


def count_ratio(base: Measurement, new: Measurement) -> float | None:
    """None unless it happens notably more or less often."""
    before, after = (each.counters.get(COUNT, 0) for each in (base, new))
    ratio = after / before if before else inf if after else 1
    return None if 1 / NOTABLE_COUNT < ratio < NOTABLE_COUNT else ratio


class Causes:
    """Holds both traces whole, since a cause can lie in a part that is too brief to be compared."""

    def __init__(self, base: Run, new: Run) -> None:
        self._runs, program = (base, new), program_of(new)
        self._least_felt = LEAST_FELT * ((program.seconds if program else None) or 0)
        self._before, self._after = ({each.case.id: each for each in run.measurements} for run in self._runs)

    def name(self, finding: Finding, base: Measurement, new: Measurement) -> bool:
        """Fill in the evidence, the nearest cause first. True if the part lost a native atomic."""
        rise, on_gpu = _rise(finding), ran_on_gpu(new)
        changes, lost = changed_sites(base.sites, new.sites)
        # On the host, which functions make up a part depends on where samples fell. So a loss must show in them too.
        is_felt = max(_at_atomics(new), rise * (finding.verdict == "slower")) >= self._least_felt
        lost = lost if on_gpu or (is_felt and UNNAMED_CODE not in new.case.id) else []
        at_atomics = _at_atomics(new) - _at_atomics(base)
        is_hot = at_atomics >= LEAST_OF_RISE * rise > 0
        if on_gpu or lost or finding.verdict == "faster" or is_hot:
            finding.evidence += filter(SITE_CHANGE.match, changes)
        elif finding.verdict == "slower":  # their time lies in the callee, or in a loop of plain loads
            finding.evidence += (each for each in changes if each.startswith(("new lock", "new library")))
        if site := next(
            iter(lost or [s for s in new.sites if finding.evidence and s.mechanism in (*SLOW, "fence")]), None
        ):
            finding.next_step = "; ".join(filter(None, (site.remedy, f"to measure it: {bench_of(site, on_gpu)}")))
        finding.evidence += new.warnings if FAILURES in new.counters else []
        if finding.verdict == "slower":
            self._name_slower(finding, base, new, changes, at_atomics / rise if is_hot else None)
        elif finding.verdict == "faster" and not finding.evidence:
            finding.evidence += self._on_counts(base, new) if new.samples else ["it is not in the new run"]
        return bool(lost)

    def fails_anew(self, base: Measurement, new: Measurement) -> bool:
        return FAILURES in new.counters and FAILURES not in base.counters and not QUESTION.search(new.case.id)

    def _name_slower(
        self, finding: Finding, base: Measurement, new: Measurement, changes: list[str], atomics_share: float | None
    ) -> None:
        """Adds to what the changed sites said. `atomics_share` is of the rise, and None unless it is notable."""
        if not finding.evidence and base.samples and (atomics_share or ran_on_gpu(new)):
            finding.evidence += self._new_natives(base, new)
        to_place = [] if finding.evidence else new.sites
        caller = self._new_caller(new) or self._new_runtime_site(new)
        if caller and "library" in new.case.params and not base.samples:
            finding.evidence, to_place = [], []  # the user can change the call, not the library
        finding.evidence += [*self._on_calls(base, new), *caller, *self._on_counts(base, new)]
        if atomics_share:
            finding.evidence.append(_on_atomics(to_place, atomics_share, bool(base.samples) and not changes))
        finding.evidence += self._on_library(base, new)
        if not finding.evidence:
            finding.evidence += self._otherwise(finding, base, new, changes)
        finding.next_step = finding.next_step or _bench_for(new)

    def _new_natives(self, base: Measurement, new: Measurement) -> list[str]:
        """A host kernel lists only the sites of its hot functions, so one that merely got hot is not new."""
        name = new.case.params.get("name")
        inside = [
            site for each in self._before.values() if each.case.params.get("within") == name for site in each.sites
        ]
        changes, _ = changed_sites([*base.sites, *(site for site in inside if site not in base.sites)], new.sites)
        return [each for each in changes if each.startswith("new native")]

    def _on_calls(self, base: Measurement, new: Measurement) -> Iterator[str]:
        hot = [callee for callee, line in new.calls.items() if line is not None and callee not in base.calls]
        for callee in sorted(hot, key=lambda each: -self._gain(_case_of(each)))[:NAMED] if base.samples else ():
            yield f"a new call of {callee}{_at(new.calls[callee])}"

    def _new_caller(self, part: Measurement) -> list[str]:
        """A library's stripped code is reached through its functions that have names."""
        library = UNNAMED_CODE in part.case.id and part.case.params.get("library")
        functions = (each for each in self._after.values() if library and each.case.family == "function")
        entries = [each for each in functions if each.case.params.get("library") == library]
        ids = {_without_alias(each.case.id) for each in (part, *entries)}
        return [
            f"a new call of {callee} in {key}{_at(line)}"
            for key, caller in self._after.items()
            for callee, line in caller.calls.items()
            if line is not None and _without_alias(_case_of(callee)) in ids
            if key in self._before and callee not in self._before[key].calls
        ][:1]

    def _new_runtime_site(self, part: Measurement) -> list[str]:
        """These libraries have no names inside, but a call that makes them lock is a site of its caller."""
        if not (library := LOCKING_LIBRARY.fullmatch(str(part.case.params.get("library")))):
            return []
        found = []
        for key in (key for key in self._after if key in self._before and key.startswith("function ")):
            is_openmp = any(callee.startswith(("GOMP_", "__kmpc_")) for callee in self._after[key].calls)
            if is_openmp or library[0] == "libatomic":
                changes, _ = changed_sites(self._before[key].sites, self._after[key].sites)
                found += [f"{each} in {key}" for each in changes if re.match("(native became|new) library", each)]
        return found[:1]

    def _on_counts(self, base: Measurement, new: Measurement) -> Iterator[str]:
        params, ratio = new.case.params, count_ratio(base, new)
        name = str(params.get("name"))
        if name == POOL_RELEASE:
            yield "the pool of cudaMallocAsync gives its memory back each time; raise its release threshold"
            return
        if ratio is not None:
            noun = (
                "fences"
                if "fence" in params
                else {"kernel": "launches", "allocation": "allocations"}.get(new.case.family)
            )
            noun = "frees" if noun == "allocations" and re.search("Free|Release|Unmap", name) else noun
            yield f"{'more' if ratio > 1 else 'fewer'} {noun or 'calls'}: {_counts(base, new)}"
        if params.get("pool"):
            yield "from a pool" if base.samples else "now from a pool"
        faults = [each.counters.get(FAULTS, 0) for each in (base, new)]
        if faults[1] > 2 * faults[0]:
            yield f"more page faults: {faults[0]:,.0f} became {faults[1]:,.0f}"
        if params.get("fence") == "cuda" and ratio:
            yield from self._more(
                "fence", [each for each in self._after.values() if each.case.params.get("fence") == "kokkos"]
            )
        if new.case.family == "allocation" or name == SYSTEM or name.startswith("Kokkos::View::"):
            yield from self._more(
                "allocation", [m for m in self._after.values() if m.case.family == "allocation" and not m.samples]
            )

    def _more(self, noun: str, cases: list[Measurement]) -> Iterator[str]:
        """The one of Kokkos' own events that became most frequent."""
        pairs = [(self._before.get(each.case.id) or Measurement(each.case), each) for each in cases]
        pairs = [pair for pair in pairs if (count_ratio(*pair) or 0) > 1]
        if pair := max(pairs, key=lambda p: p[1].counters.get(COUNT, 0) - p[0].counters.get(COUNT, 0), default=None):
            yield f'Kokkos\' {noun} "{pair[1].case.params.get("name")}": {_counts(*pair)}'

    def _on_library(self, base: Measurement, new: Measurement) -> Iterator[str]:
        was, library = (each.case.params.get("library") for each in (base, new))
        before, after = (run.environment.get(f"library {library}", "") for run in self._runs)
        if library and not before:
            yield f"{library} is newly loaded{f', in place of {was}' * bool(was and was != library)}"
        elif before != after:
            files = [text.rpartition(" ")[0] for text in (before, after)]
            yield f"another build of {library}" if files[0] == files[1] else f"{files[0]} became {files[1]}"

    def _otherwise(self, finding: Finding, base: Measurement, new: Measurement, changes: list[str]) -> Iterator[str]:
        name, rise = new.case.params.get("name"), _rise(finding)
        cleared = "the rise is not at atomics, and no call changed" if changes else "no atomic or call changed"
        inside = [key for key, each in self._after.items() if each.case.params.get("within") == name]
        is_function = new.case.family == "function"
        if new.case.family == "region":
            yield "what runs in it is counted on its own"
        elif is_function and not {OWN, SHARED} & new.counters.keys() and not new.case.params.get("waiting"):
            yield "its time is counted in the kernels that it runs"
        elif (finding.added_seconds or 0) < LEAST_OF_RISE * rise and (
            new.case.family == "call" or OWN not in new.counters
        ):
            yield EFFECT
        elif new.case.params.get("waiting"):
            yield f"more {'work or ' * is_function}waiting that no other part accounts for"
        elif not base.samples:
            yield "it is not in the baseline"
        elif inside and self._gain(most := max(inside, key=self._gain)) > 0:
            yield f"its {most} rose most; {cleared}"
        elif new.case.family in ("kernel", "function") and not str(name).startswith((SYSTEM, UNNAMED_CODE, "other ")):
            yield from (changes or ["no atomic or fence changed"]) if ran_on_gpu(new) else [cleared]

    def _gain(self, case_id: str) -> float:
        before, after = ((side[case_id].seconds or 0) if case_id in side else 0 for side in (self._before, self._after))
        return after - before


def _rise(finding: Finding) -> float:
    return (finding.new_seconds or 0) - (finding.base_seconds or 0)


def _case_of(callee: str) -> str:
    return f"allocation {ALLOCATOR}" if ALLOCATING.match(callee) else f"function {callee}"


def _without_alias(case_id: str) -> str:
    """The C library has `__pthread_mutex_lock` at the address of `pthread_mutex_lock`."""
    return re.sub(r"^function _+", "function ", case_id)


def _on_atomics(sites: list[Site], share: float, is_unchanged: bool) -> str:
    lines = list(dict.fromkeys(site.source for site in sites if site.source))
    where = f" ({', '.join(lines)})" if 0 < len(lines) <= NAMED else ""
    return f"{min(share, 1):.0%} of the rise is at {'unchanged ' * is_unchanged}atomics{where}"


def _at_atomics(measurement: Measurement) -> float:
    return (measurement.seconds or 0) * measurement.counters.get(AT_ATOMICS, 0)


def _at(line: str | None) -> str:
    return f" at {line}" if line else ""


def _counts(base: Measurement, new: Measurement) -> str:
    return f"{base.counters.get(COUNT, 0):,.0f} became {new.counters.get(COUNT, 0):,.0f}"


def bench_of(site: Site, on_gpu: bool) -> str:
    """The nearest that the benches have: they know no type narrower than 32 bits."""
    if site.mechanism == "fence":
        if on_gpu:
            return "atomics run --profile quick --axis backend=cuda --axis strategy=native --axis order=relaxed,seq_cst"
        return "atomics run -k test_fences --axis order=relaxed,seq_cst"
    bits = min(max(site.bits or 32, 32), 64)
    axes = {
        "backend": "cuda" if on_gpu else "cpu",
        "strategy": f"native,{'cas' if site.mechanism == 'cas' else 'lock'}",
        "op": site.op if site.op in TIMED_OPS else "add",
        "dtype": "complex128" if site.bits == 128 else f"{'float' if site.real else 'int'}{bits}",
    } | ({"memory": "shared"} if site.memory == "shared" else {})
    return "atomics run --profile quick " + " ".join(f"--axis {name}={value}" for name, value in axes.items())


def _bench_for(part: Measurement) -> str | None:
    if part.case.family == "allocation":
        on_host = part.case.params.get("name") == ALLOCATOR
        return f"to measure it: atomics run -k {'test_host_memory' if on_host else 'test_alloc'}"
    return None
