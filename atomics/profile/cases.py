"""A trace as cases: the parts of the program's time. `history`, `nodes`, `load` and the JSON all go by these."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from atomics.model import Measurement
from atomics.model import trace as tables
from atomics.model.parts import (
    ALLOCATOR,
    AT_ATOMICS,
    FAULTS,
    IN_ALLOCATOR,
    OTHER_FUNCTIONS,
    READY,
    STARTING_CUDA,
    SYSTEM,
    UNNAMED_CODE,
)
from atomics.model.trace import THROUGH_A_POINTER, Activity, Function, Row, Scope, Stack, Trace
from atomics.profile.ledger import Entry, Key, Ledger, distinct, shown
from atomics.profile.libraries import is_library, library_name
from atomics.profile.spans import enter_spans, scope_parts
from atomics.profile.stacks import (
    entry_of,
    is_allocating,
    is_in_cuda,
    is_starting_cuda,
    is_wait,
    runtime_of,
    site_of,
    source_of,
)

LEAST_SHARE = 0.001  # of all samples, for a function without sites to be a case of its own
LEAST_AT_CALL = 0.01  # of the time in and under a function, for a call to be hot
MOSTLY = 0.8
LEAST_SYSTEM_SECONDS = 0.0005  # stands for the operating system's time in an execution that showed none


class Booking(NamedTuple):
    """The part that a row's seconds go to, and how it counts on the clock."""

    part: Key
    waits: bool = False  # for other threads or for the world outside, so its time may be another part's doing
    is_timed_by_cuda: bool = False  # the collector has the same time, call by call


class Parts:
    """The part of each row of one trace."""

    def __init__(self, trace: Trace) -> None:
        self.of_scope = scope_parts(trace)
        self.has_samples_in_kernels = any(row.scope and row.activity == "running" for row in trace.rows)
        self._uses_cuda = trace.uses_cuda
        leaves = {row.stack[0].function for row in trace.rows if row.stack and row.activity == "running"}
        self._names = distinct({each.name: shown(each.name, each.symbol) for each in leaves if each.name})
        self._booking = cache(self._book)

    def booking(self, row: Row) -> Booking:
        return self._booking(row.activity, row.stack)

    def on_the_clock(self, row: Row) -> Key:
        """A Kokkos kernel stands for the functions that run in it."""
        return self.of_scope[row.scope] if row.scope else self.booking(row).part

    def _book(self, activity: Activity, stack: Stack) -> Booking:
        runtime, in_cuda = runtime_of(stack), self._uses_cuda and is_in_cuda(stack)
        waits = is_wait(activity, stack)
        if activity == "ready":
            return Booking(("call", READY))
        if self._uses_cuda and is_starting_cuda(stack):
            return Booking(("call", STARTING_CUDA))
        if activity == "asleep":
            return Booking(("call", f"asleep in {entry_of(stack) or 'the operating system'}"), waits, in_cuda)
        if activity != "running":
            return Booking(("function", SYSTEM), waits, in_cuda)
        if runtime:
            name = "the collector" if runtime == "libatomics-collector" else f"inside {runtime}"
            return Booking(("function", name), waits, in_cuda)
        key = ("allocation", ALLOCATOR) if is_allocating(stack) else ("function", self._name(stack))
        return Booking(key, waits, in_cuda)

    def _name(self, stack: Stack) -> str:
        if not stack:
            return OTHER_FUNCTIONS
        function = stack[0].function
        return self._names.get(function.name, function.name) or unnamed_code(function.mapping)


def unnamed_code(mapping: tables.Mapping) -> str:
    """What was stripped has an address that means nothing in another build, so each file's is one part."""
    if mapping.role == "jit":
        return "generated code"
    file = library_name(mapping.path) if is_library(mapping.path) else "the program"  # its name may change
    return f"{UNNAMED_CODE} in {file}"


def parts_of(trace: Trace) -> list[Measurement]:
    """The longest first."""
    ledger = Ledger()
    enter_trace(ledger, trace)
    return list(ledger.measurements([each.number for each in trace.executions]))


def enter_trace(ledger: Ledger, trace: Trace) -> None:
    parts = Parts(trace)
    enter_spans(ledger, trace, parts.of_scope)
    members: dict[Key, list[Row]] = defaultdict(list)
    periods = {each.number: each.period for each in trace.executions}
    for row in trace.rows:
        if row.activity in ("running", "system", "faulting", "asleep", "ready"):
            _enter_time(ledger, parts, row, periods[row.execution])
        if row.activity == "running":
            members[parts.booking(row).part].append(row)
            if row.scope:
                members[parts.of_scope[row.scope]].append(row)
    for execution in (each for each in trace.executions if each.system):  # its own sum is exact, and the rows' is not
        entry = ledger["function", SYSTEM]
        entry.seconds[execution.number], entry.least = execution.system, LEAST_SYSTEM_SECONDS
        entry.counters[FAULTS][execution.number] = execution.faults
    _enter_code(ledger, trace, members, parts.of_scope)


def sample_shares(trace: Trace) -> dict[str, float]:
    """The shares of all samples that are at atomics, and in the allocator."""
    rows = [row for row in trace.rows if row.activity == "running"]
    at_atomics = sum(row.seconds for row in rows if _is_at_site(row))
    in_allocator = sum(row.seconds for row in rows if is_allocating(row.stack))
    total = sum(row.seconds for row in rows)
    return {AT_ATOMICS: at_atomics / total, IN_ALLOCATOR: in_allocator / total} if total else {}


def _enter_time(ledger: Ledger, parts: Parts, row: Row, period: float) -> None:
    booking = parts.booking(row)
    clock = 0 if booking.is_timed_by_cuda else row.clock
    # A sleeping thread costs nothing by itself, so only its share of the clock counts as its time.
    seconds = clock if row.activity in ("asleep", "ready") else row.seconds
    if row.scope:  # the kernel has that time already
        clock = 0
    if seconds:
        entry = ledger[booking.part]
        entry.least = period / 2
        entry.add(row.execution, seconds, own=0 if booking.waits else clock, shared=clock if booking.waits else 0)
        if booking.waits and booking.part[1] != SYSTEM:
            entry.params["waiting"] = True


def _enter_code(ledger: Ledger, trace: Trace, members: Mapping[Key, list[Row]], kernels: Mapping[Scope, Key]) -> None:
    total = sum(row.seconds for row in trace.rows if row.activity == "running")
    hot_calls = _hot_calls(trace)
    for key, rows in members.items():
        entry, seconds = ledger[key], sum(row.seconds for row in rows)
        functions = Counter[Function]()
        for row in (each for each in rows if each.stack):
            functions[row.stack[0].function] += row.times
        if seconds:
            entry.shares[AT_ATOMICS] = entry.total * sum(row.seconds for row in rows if _is_at_site(row)) / seconds
        if key[0] == "kernel":  # kernels that were inlined into one function share it, so only sites that ran count
            ran = {site for row in rows if not runtime_of(row.stack) and (site := site_of(row.stack))}
            entry.sites = sorted(ran, key=lambda site: site.address)
        elif key[0] == "allocation":  # its locks and calls are nothing that a user can change
            continue
        elif seconds < LEAST_SHARE * total and not any(each.sites for each in functions):
            ledger.fold(key, ("function", OTHER_FUNCTIONS))
            continue
        else:
            _describe_function(entry, rows, functions, kernels)
        for function, _ in reversed(functions.most_common()):
            if function.mapping.role != "runtime":
                entry.isa = function.mapping.arch
                callees = (each for each in function.calls or () if each != THROUGH_A_POINTER)
                entry.calls = dict.fromkeys(callees) | entry.calls | hot_calls.get(function, {})


def _describe_function(
    entry: Entry, rows: list[Row], functions: Counter[Function], kernels: Mapping[Scope, Key]
) -> None:
    if not functions:
        return
    path, runtime = functions.most_common(1)[0][0].mapping.path, runtime_of(rows[0].stack)
    if runtime or is_library(path):
        entry.params["library"] = runtime or library_name(path)
    by_scope = Counter[Scope | None]()
    for row in rows:
        by_scope[row.scope] += row.times
    scope, count = by_scope.most_common(1)[0]
    if scope and count >= MOSTLY * by_scope.total():
        entry.params["within"] = kernels[scope][1]
    if not runtime:
        entry.sites = [site for function in sorted(functions, key=lambda each: each.start) for site in function.sites]


def _hot_calls(trace: Trace) -> dict[Function, dict[str, str | None]]:
    """For each function, the callees that much of its time passes through, with the line of the call."""
    under: dict[Function, float] = defaultdict(float)
    through: dict[tuple[Function, str, str], float] = defaultdict(float)
    for row in (each for each in trace.rows if each.activity == "running"):
        for function in {each.function for each in row.stack}:
            under[function] += row.seconds
        for _, caller in pairwise(row.stack):
            if caller.callee:
                through[caller.function, caller.callee, source_of(caller) or ""] += row.seconds
    found: dict[Function, dict[str, str | None]] = defaultdict(dict)
    for (function, callee, line), seconds in sorted(through.items(), key=lambda item: item[1]):
        if seconds >= LEAST_AT_CALL * under[function]:
            found[function][callee] = line
    return found


def _is_at_site(row: Row) -> bool:
    return bool(row.stack and row.stack[0].site and not runtime_of(row.stack))
