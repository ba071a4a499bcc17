"""What a case study is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from atomics.model import Finding, Measurement


@dataclass(frozen=True)
class Contrast:
    """In this family, each case with the `broken` value is judged against its twins with the axis's other values."""

    family: str
    broken: str
    axis: str = "variant"


@dataclass(frozen=True)
class Pair:
    fixed: Measurement
    broken: Measurement
    finding: Finding  # its ratio is the broken variant's time over the fixed one's


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    bench: str  # the file in benches/, run in the full profile
    contrasts: Sequence[Contrast]
    story: Sequence[str]  # what happened to whom
    reported: str  # the figure that they gave
    fidelity: str  # what is the real library, and what is a model of it
    runs_on: str
    advice: Callable[[Sequence[Pair]], Sequence[str]]  # what to change in one's own code, given what was measured here
    evidence: Callable[[Pair], Sequence[str]] = lambda pair: ()  # besides a change of mechanism, which is always named
