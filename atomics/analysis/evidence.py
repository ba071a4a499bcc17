"""What differs between two sides besides their times."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from atomics.codegen.normalise import LABEL, normalise
from atomics.model import Code, Measurement

FACTS_NAMED = 3  # beside each case; the comparison lists them all once
LONGEST_VALUE = 24
CONTEXT_LINES = 3


@dataclass(frozen=True)
class Difference:
    """A recorded fact with two values; None where a run lacks it."""

    key: str
    base: str | None
    new: str | None


def differences(base: dict[str, str], new: dict[str, str]) -> list[Difference]:
    keys = sorted(base.keys() | new.keys())
    return [Difference(key, base.get(key), new.get(key)) for key in keys if base.get(key) != new.get(key)]


def lost_native(base: Measurement, new: Measurement) -> bool:
    """Code that could not be read is no proof of a loss."""
    return base.mechanism == "native" and new.mechanism in ("cas", "lock", "plain")


def code_evidence(base: Measurement, new: Measurement, environment: Sequence[Difference] = ()) -> list[str]:
    """The nearest cause first: the mechanism, then the other instructions, then the environment."""
    before, after = base.code, new.code
    if not before and not after:
        return [_facts(environment)]
    if before and after and before.mechanism != after.mechanism and _is_named(before) and _is_named(after):
        return [f"{before.mechanism} became {after.mechanism}"]
    if not (before and after and _is_read(before) and _is_read(after)):
        return [
            f"the machine code is unknown in {_sides(not _is_read(before), not _is_read(after))}",
            _facts(environment),
        ]
    if before.isa != after.isa:
        return [f"the instruction set changed from {before.isa} to {after.isa}"]
    # An unknown mechanism hides in code outside the listing, so equal listings prove nothing.
    hidden = before.mechanism == "unknown", after.mechanism == "unknown"
    unknown = [f"the mechanism is unknown in {_sides(*hidden)}"] if any(hidden) else []
    if before.listing != after.listing and instructions(before) != instructions(after):
        return ["other instructions changed", *unknown]
    return [*(unknown or ["the machine code is the same"]), _facts(environment)]


def instructions(code: Code) -> tuple[str, ...]:
    """Equal for two listings that differ only in names and addresses."""
    return tuple(line.normal for line in normalise(code.isa, code.listing))


@lru_cache(maxsize=1024)
def instruction_diff(base: Code, new: Code) -> str:
    """A unified diff of the lines as written. Empty if only names and addresses differ, or a side was not read."""
    keys = instructions(base), instructions(new)
    if not (_is_read(base) and _is_read(new)) or keys[0] == keys[1]:
        return ""
    # One new label renumbers all that follow, so the numbers count only when nothing else changed.
    loose = [tuple(LABEL.sub("<label>", key) for key in side) for side in keys]
    first, second = loose if loose[0] != loose[1] else keys
    before, after = ([line.written for line in normalise(code.isa, code.listing)] for code in (base, new))
    lines = ["--- base", "+++ new"]
    for hunk in SequenceMatcher(None, first, second, autojunk=False).get_grouped_opcodes(CONTEXT_LINES):
        lines.append(f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@")
        for change, start, end, new_start, new_end in hunk:
            lines += [(" " if change == "equal" else "-") + line for line in before[start:end]]
            lines += [f"+{line}" for line in after[new_start:new_end] if change != "equal"]
    return "\n".join(lines)


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _is_named(code: Code) -> bool:
    return code.mechanism not in (None, "unknown")


def _is_read(code: Code | None) -> bool:
    return code is not None and code.listing != "" and not code.listing.isspace()


def _sides(base: bool, new: bool) -> str:
    return "both runs" if base and new else "the baseline" if base else "the new run"


def _facts(environment: Sequence[Difference]) -> str:
    if not environment:
        return "no recorded environment fact differs"
    rest = len(environment) - FACTS_NAMED
    named = ", ".join(map(_fact, environment[:FACTS_NAMED]))
    return f"the environment differs: {named}" + (f" and {rest} more" if rest > 0 else "")


def _fact(fact: Difference) -> str:
    base, new = fact.base or "absent", fact.new or "absent"
    return fact.key if max(len(base), len(new)) > LONGEST_VALUE else f"{fact.key} {base} -> {new}"
