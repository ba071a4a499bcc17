"""Follows one way through a function with symbols for values, to see what depends on what."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from atomics.codegen.flow import Flow
from atomics.codegen.instructions import OLD, Term

_NO_ORIGINS: frozenset["Value"] = frozenset()


@dataclass(eq=False, slots=True)
class Value:
    """Equal computations are one object, so `is` compares them."""

    op: str | int  # an int is a constant
    operands: tuple["Value", ...] = ()
    origins: frozenset["Value"] = _NO_ORIGINS  # the addresses of the atomics whose results went into it

    def parts(self) -> Iterator["Value"]:
        """Itself, and all that it is computed from."""
        seen, waiting = {self}, [self]
        while waiting:
            yield (value := waiting.pop())
            waiting += [each for each in value.operands if each not in seen]
            seen.update(value.operands)


class Event(NamedTuple):
    """What an instruction on the way did. A branch has only a condition, and a store no old value."""

    index: int  # type: ignore[assignment]
    condition: Value | None
    address: Value | None = None
    value: Value | None = None
    expected: Value | None = None
    old: Value | None = None


class Walk:
    """Memory holds what was stored on the way. Any other load from one address always gives one value."""

    def __init__(self, flow: Flow) -> None:
        self._flow, self._atomics = flow, 0
        self._known: dict[tuple[object, ...], Value] = {}
        self._registers: dict[str, Value] = {}
        self._memory: dict[Value, Value] = {}

    def branched(self) -> "Walk":
        """A copy, to try one of several ways on from here."""
        copy = Walk(self._flow)
        copy._known, copy._atomics = self._known, self._atomics
        copy._registers, copy._memory = dict(self._registers), dict(self._memory)
        return copy

    def along(self, way: Iterable[int]) -> list[Event]:
        events = []
        for index in way:
            writes, store, atomic, guard, _ = self._flow.reader.step(self._flow.function.texts, index)
            condition = None if guard is None else self.value_of(guard)
            if atomic and atomic.op != "fence":
                address, self._atomics = self.value_of(atomic.address), self._atomics + 1
                expected = None if atomic.expected is None else self.value_of(atomic.expected)
                old = Value(f"old {self._atomics}", (), frozenset([address]))
                events.append(Event(index, condition, address, self.value_of(atomic.value), expected, old))
                self._registers[OLD] = self._memory[address] = old
            elif store:
                events.append(Event(index, condition, address := self.value_of(store[0]), self.value_of(store[1])))
            elif condition:
                events.append(Event(index, condition))
            results = [(register, self.value_of(term)) for register, term in writes]
            if store and not atomic:
                self._memory[address] = self.value_of(store[1])
            if condition and condition.origins:  # whether it was written then depends on an atomic too
                results = [(register, self._made("if", condition, value)) for register, value in results]
            self._registers.update(results)
        return events

    def value_of(self, term: Term) -> Value:
        if isinstance(term, str):
            return self._registers.get(term) or self._made(f"register {term}")
        if isinstance(term, int):
            return self._made(term)
        op, *operands = term[0], *map(self.value_of, term[1:])
        if op == "load" and operands[0] in self._memory:
            return self._memory[operands[0]]
        if op == "mul" and (plain := next((each for each in operands if each.op in (0, 1)), None)):
            return plain if plain.op == 0 else operands[operands[0] is plain]
        return self._sum(operands) if op == "add" else self._made(op, *operands)

    def _sum(self, operands: list[Value]) -> Value:
        """In one form, so that an address is the same value however it was added up."""
        if len(operands) == 1:
            return operands[0]
        terms = [part for each in operands for part in (each.operands if each.op == "add" else (each,))]
        constant = sum(each.op for each in terms if isinstance(each.op, int))
        terms = sorted((each for each in terms if not isinstance(each.op, int)), key=id)
        terms += [self._made(constant)] if constant or not terms else []
        # A value that is doubled again and again would double its terms each time.
        return terms[0] if len(terms) == 1 else self._made("add" if len(terms) <= 8 else "sum", *terms)

    def _made(self, op: str | int, *operands: Value) -> Value:
        if not (value := self._known.get(key := (op, operands))):
            origins = _NO_ORIGINS
            for each in operands:
                origins = origins | each.origins if each.origins else origins
            value = self._known[key] = Value(op, operands, origins)
        return value
