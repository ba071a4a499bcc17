"""The sites of a function. Whether an atomic is retried, and what its loop computes, is read from the data flow."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from atomics.codegen.flow import Flow, Tree, way_to
from atomics.codegen.instructions import Atomic, Function
from atomics.codegen.isa import Reader
from atomics.codegen.operations import bound_by, operation
from atomics.codegen.remedies import BOUNDS
from atomics.codegen.values import Event, Value, Walk
from atomics.model.sites import Site, SiteMechanism, Update

WAY_IN = 96  # instructions that are followed before an atomic, to learn its operands
REACH = 1500  # instructions that are searched after it, for its retry or its lock's release
NEAR = 64
MOST_RELEASES, MOST_DETOURS = 24, 3
CAN_BE_RETRIED = ("compare_exchange", "exchange", "or")  # a loop around any other is a work queue, not a retry


class Reading(NamedTuple):
    """What became of one atomic instruction."""

    mechanism: SiteMechanism
    update: Update | None = None  # what its loop or lock does, where the code tells
    way: Sequence[int] = ()  # the instructions of that loop or lock


def find_sites(reader: Reader, function: Function, arch: str) -> list[Site]:
    """In order. In a listing, a site's address is the number of its instruction."""
    texts, flow = function.texts, Flow(reader, function)
    marked = (index for index, text in enumerate(texts) if reader.MAY_BE_SITE.search(text))
    atomics = {index: atomic for index in marked if (atomic := reader.step(texts, index).atomic)}
    doubtful = [_Attempt(flow, index, each) for index, each in atomics.items() if each.op in CAN_BE_RETRIED]
    readings = {each.index: found for each in doubtful if (found := each.retried())}
    for attempt in doubtful:
        if attempt.index not in readings or readings[attempt.index].mechanism == "lock":
            readings |= attempt.guarded()
    for attempt in doubtful:
        if attempt.index not in readings and (found := attempt.peeled(readings) or attempt.slept_on()):
            readings[attempt.index] = found
    return [_site(flow, arch, index, atomic, readings.get(index)) for index, atomic in atomics.items()]


class _Attempt:
    """An atomic that can fail to get what it wants, and the ways on from it."""

    def __init__(self, flow: Flow, index: int, atomic: Atomic) -> None:
        self.flow, self.index, self.atomic = flow, index, atomic
        self._walk = Walk(flow)
        self._first = self._walk.along([*flow.way_in(index, WAY_IN), index])[-1]
        self._after: Tree = flow.tree(flow.successors(index), REACH, barrier=index)

    def retried(self) -> Reading | None:
        """Whether its own outcome sends control back to it, on the same address."""
        if self.index not in self._after:
            return None
        cycles = [way_to(self._after, self.index)]
        for cycle in islice(cycles, 1 + MOST_DETOURS):
            walk = self._walk.branched()
            first, second = walk.along(cycle), walk.along(cycle)
            deciding = [event for event in second if _depends(event, first[-1].address)]
            if first[-1].address is second[-1].address and self._decides(cycle, deciding, first, second):
                return self._loop(cycle, first, second)
            if len(cycles) == 1:  # the shortest way back may be that of success, through an outer loop
                cycles += self._detours(cycle, [event for event in first if _depends(event, self._first.address)])
        return None

    def guarded(self) -> dict[int, Reading]:
        """If it takes a lock: itself, and the atomic that frees the lock again."""
        taken, step = self._first, self.flow.reader.step
        if _is_zero(taken.value) or (taken.expected and not _is_zero(taken.expected)):
            return {}
        steps = ((index, step(self.flow.function.texts, index)) for index in self._after if index != self.index)
        writers = (n for n, s in steps if (s.store and not s.on_stack) or (s.atomic and s.atomic.op in CAN_BE_RETRIED))
        for release in islice(writers, MOST_RELEASES):
            *events, last = self._walk.branched().along(way := way_to(self._after, release))
            tested = any(_depends(event, taken.address) for event in (*events, last))
            is_same = last.address is taken.address or (last.old and _hashes(last.address) & _hashes(taken.address))
            if tested and is_same and (_is_zero(last.value) or last.value is taken.old):  # what it found was zero
                reading = Reading("lock", self._protected(events), [self.index, *way])
                return {self.index: reading, release: reading}
        return {}

    def peeled(self, loops: dict[int, Reading]) -> Reading | None:
        """A first try that the compiler moved out of its loop belongs to that loop."""
        steps = (
            (n, self.flow.reader.step(self.flow.function.texts, n)) for n in islice(self._after, 4 * NEAR) if n in loops
        )
        for index in (index for index, step in steps if step.atomic and step.atomic.op == self.atomic.op):
            *events, last = self._walk.branched().along(way_to(self._after, index))
            if last.address is self._first.address and any(_depends(event, last.address) for event in (*events, last)):
                return loops[index]._replace(way=[self.index, *loops[index].way])
        return None

    def slept_on(self) -> Reading | None:
        """Half of a futex mutex: if its word was taken, or has waiters, a call gets that word to wait on or wake."""
        own, reader, texts = self._first, self.flow.reader, self.flow.function.texts
        if self.atomic.bits != 32 or not reader.FIRST_ARGUMENT or (own.expected and not _is_zero(own.expected)):
            return None
        controls = ((n, reader.control(texts, n)) for n in islice(self._after, NEAR) if n != self.index)
        calls = (n for n, each in controls if each.callee or (each.target and not self.flow.successors(n)))
        for call in calls:
            walk, way = self._walk.branched(), way_to(self._after, call)
            test = next((each for each in walk.along(way[:-1]) if _depends(each, own.address)), None)
            if test and test.condition and walk.value_of(reader.FIRST_ARGUMENT) is own.address:
                jumps = way[way.index(test.index) + 1] != test.index + 1
                failed = (test.condition.op == "not") == jumps and self.flow.successors(call)
                counts = any(each.op in ("lt", "gt") for each in (test.condition, *test.condition.operands))
                if failed if own.expected else counts and self.atomic.op == "exchange":
                    return Reading("lock", None, [self.index, *way])
        return None

    def _decides(self, cycle: list[int], deciding: list[Event], first: list[Event], second: list[Event]) -> bool:
        """A branch on the outcome does not make a retry if the loop goes round either way, as a counted one does."""
        changed = (now for before, now in zip(first, second, strict=True) if now.condition is not before.condition)
        counted = {event.index for event in changed if event.condition and not event.condition.origins}
        counted = {index for index in counted if len(self.flow.successors(index)) > 1}
        # A flag that one arm of a branch set to a constant carries the outcome on to a later branch.
        set_on_the_way = {event.index for event in second if event.condition and _is_constant(event.condition)}
        for event in deciding:
            if (other := self._other_way(cycle, event.index)) is None:
                if self._leaves(event.index):
                    return True
            elif not self._goes_on_counting(other, counted) and not self._rejoins(other, cycle, set_on_the_way):
                return True
        return False

    def _goes_on_counting(self, index: int, counted: set[int]) -> bool:
        """Whether the way from there meets the loop's own count, or a copy of it that leads straight back."""
        if counted and self.index in self.flow.tree([index], NEAR // 4):
            return True
        return not counted.isdisjoint(self.flow.tree([index], 4 * NEAR, barrier=self.index))

    def _leaves(self, index: int) -> bool:
        """Whether it is a branch out of the function, such as a conditional return."""
        return self.flow.reader.control(self.flow.function.texts, index).target is not None

    def _rejoins(self, index: int, cycle: list[int], decided: set[int]) -> bool:
        """Whether straight code leads from there back into the cycle, ahead of another of its branches."""
        for _ in range(NEAR):
            if index in cycle:
                branches = [each for each in cycle[cycle.index(index) :] if len(self.flow.successors(each)) > 1]
                return bool(branches) and branches[0] not in decided
            if len(following := self.flow.successors(index)) != 1:
                break
            index = following[0]
        return False

    def _other_way(self, cycle: list[int], branch: int) -> int | None:
        taken = cycle[(cycle.index(branch) + 1) % len(cycle)]
        return next((index for index in self.flow.successors(branch) if index != taken), None)

    def _detours(self, cycle: list[int], branches: list[Event]) -> Iterator[list[int]]:
        for event in branches:
            other = self._other_way(cycle, event.index)
            if other is not None and self.index in (tree := self.flow.tree([other], REACH, barrier=self.index)):
                yield cycle[: cycle.index(event.index) + 1] + way_to(tree, self.index)

    def _loop(self, cycle: list[int], first: list[Event], second: list[Event]) -> Reading | None:
        before, now = first[-1], second[-1]
        is_steady = now.value is before.value
        if not now.expected or not now.value:  # an exchange of zero that is repeated drains a list
            is_steady = is_steady or now.value is before.old  # a spin may put back the "taken" that it found
            return Reading("lock", None, cycle) if is_steady and not _is_zero(now.value) else None
        tests = sum(_depends(event, now.address) for event in second)
        # Unoptimised code has a second test, for writing the found value back, which this way may have skipped.
        if is_steady and (isinstance(now.expected.op, int) or (now.expected is before.expected and tests == 1)):
            return Reading("lock", None, cycle)
        olds = [now.expected, *(event.old for event in (before, *second[:-1]) if event.old)]
        update = self._operation(first, second)
        if not update:  # on the way in, the operand may have been the zero of an outer loop's first turn
            walk = Walk(self.flow)
            update = self._operation(walk.along(cycle), walk.along(cycle))
        if not update and is_steady and {now.expected, before.old}.isdisjoint(now.value.parts()):
            update = self._replacement(cycle, second, olds)
        elif update and self._is_conditional(update, before, second):
            update = update._replace(op="other")
        return Reading("cas", update, cycle)

    def _is_conditional(self, update: Update, before: Event, events: list[Event]) -> bool:
        """As weak_ptr's "add one unless it is zero", for which no instruction would do. Reals are tested for NaN."""
        found = events[-1].expected
        if update.real or update.op in BOUNDS or not found or isinstance(found.op, int):
            return False
        tested = ({*event.condition.parts()} for event in events[:-1] if event.condition)
        is_outcome = [{before.old, before.expected} <= parts for parts in tested if {before.old, found} & parts]
        return any(is_outcome) and not all(is_outcome)

    def _operation(self, first: list[Event], second: list[Event]) -> Update | None:
        """Of the new value from the expected one, or from what an atomic on the way found."""
        now = second[-1]
        olds = filter(None, (now.expected, *(event.old for event in (first[-1], *second[:-1]))))
        return next(filter(None, (operation(now.value, old, self.atomic.bits) for old in olds if now.value)), None)

    def _replacement(self, cycle: list[int], events: list[Event], olds: list[Value]) -> Update | None:
        """The new value does not depend on the old. That is an exchange, unless a comparison of the two decides."""
        now, next_of = events[-1], dict(pairwise(cycle))
        for event in events[:-1]:
            if event.condition and now.value and event.index in next_of:
                holds = next_of[event.index] != event.index + 1
                if name := next(filter(None, (bound_by(event.condition, holds, old, now.value) for old in olds)), None):
                    return Update(name[:3], self.atomic.bits, "." in name)
        tests = sum(_depends(event, now.address) for event in events)
        return (
            Update("exchange", self.atomic.bits)
            if tests == 1 and now.expected and now.expected.origins and not self._stores(events)
            else None
        )

    def _protected(self, events: list[Event]) -> Update | None:
        """What the code under a lock does, if that is one update of one variable."""
        if len(stores := self._stores(events)) != 1 or not (new := stores[0].value):
            return None
        store = self.flow.reader.step(self.flow.function.texts, stores[0].index).store
        old = next((each for each in new.parts() if each.op == "load" and each.operands[0] is stores[0].address), None)
        return operation(new, old, store[2]) if old and store else None

    def _stores(self, events: list[Event]) -> list[Event]:
        texts, step = self.flow.function.texts, self.flow.reader.step
        return [each for each in events if each.address and not each.old and not step(texts, each.index).on_stack]


def _depends(event: Event, address: Value | None) -> bool:
    return event.condition is not None and address in event.condition.origins


def _hashes(address: Value | None) -> set[int]:
    """The masks in an address. A compiler may compute a lock's place in its table twice, in different ways."""
    masked = (each.operands for each in (address.parts() if address else ()) if each.op == "and")
    return {mask.op for pair in masked for mask in pair if isinstance(mask.op, int) and 0xFF < mask.op < 1 << 24}


def _is_constant(value: Value) -> bool:
    return all(each.operands or isinstance(each.op, int) for each in value.parts())


def _is_zero(value: Value | None) -> bool:
    return value is not None and (value.operands[-1] if value.op == "if" else value).op == 0


def _site(flow: Flow, arch: str, index: int, atomic: Atomic, reading: Reading | None) -> Site:
    own = (
        Update(atomic.op, atomic.bits, atomic.real, parts=atomic.parts) if atomic.op and atomic.op != "fence" else None
    )
    if atomic.op == "fence":
        reading = Reading("fence")
    elif atomic.form == "library":
        reading = Reading("library", reading.update if reading else own, reading.way if reading else ())
    elif not reading:
        # The assembler's own spin is a loop by its nature, and a lock's helper has its loop in the caller.
        reading = (
            Reading("cas") if atomic.form in ("spin", "side") else Reading("lock") if atomic.form == "lock" else None
        )
    mechanism, update, way = reading or Reading("native", own)
    update = update and update._replace(memory=atomic.memory)
    is_detour = mechanism in ("cas", "lock", "library") or atomic.form == "exclusive"
    missed = (update and flow.reader.has_instruction(arch, update)) if is_detour else False
    missed = False if atomic.form in ("spin", "side") else missed
    op, bits, real = update[:3] if update else (None, atomic.bits, False)
    remedy = flow.reader.remedy(arch, mechanism, atomic, update, bool(missed))
    facts = op, bits, real, update.parts if update else 1, atomic.memory, atomic.scope, atomic.order, missed, remedy
    return Site(flow.function.addresses[index], mechanism, *facts, code=_excerpt(flow, way or [index]))


def _excerpt(flow: Flow, way: Sequence[int]) -> str:
    """With labels for addresses, so that the same loop reads the same wherever it lies."""
    function = flow.function
    if len(way) == 1:
        return function.texts[way[0]]
    shown = range(min(way), max(way) + 1) if max(way) - min(way) < NEAR else sorted(set(way))
    targets = {index: flow.reader.control(function.texts, index).target for index in shown}
    inside = sorted({place for target in targets.values() if (place := function.index_of(target)) in targets})
    lines = []
    for previous, index in pairwise([shown[0] - 1, *shown]):
        lines += ["..."] * (index > previous + 1) + [f".L{inside.index(index)}:" for _ in {index} & {*inside}]
        place, target = function.index_of(targets[index]), targets[index] or ""
        label = f".L{inside.index(place)}" if place in inside else ".Lout"
        lines.append(
            re.sub(rf"{target}\b", label, function.texts[index]) if target[:2] == "0x" else function.texts[index]
        )
    return "\n".join(lines)
