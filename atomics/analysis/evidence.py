"""What differs between two sides besides their times."""

from collections.abc import Sequence
from dataclasses import dataclass

from atomics.model import Measurement


@dataclass(frozen=True)
class Difference:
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
    if not base.code or not new.code:
        return []
    if base.mechanism and new.mechanism and base.mechanism != new.mechanism:
        return [f"{base.mechanism} became {new.mechanism}"]
    if not base.code.listing or not new.code.listing:
        return ["the machine code is unknown"]
    return ["the machine code is the same" if base.code.listing == new.code.listing else "other instructions changed"]
