"""The sampled time of two traces, by the user's own places, and the test of whether some of it rose."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from pathlib import PurePath
from statistics import variance
from typing import NamedTuple, TypedDict, TypeVar

from atomics.codegen.names import bare, without_arguments
from atomics.codegen.origins import Origin, origin_in_file
from atomics.model import Run
from atomics.model.causes import Cause, Counts, Place, Setting
from atomics.model.trace import Line, Row, Stack
from atomics.profile.stacks import entry_of, name_of, users_frame

DEVIATIONS = 3  # of the sampling error
STEADY_DEVIATIONS = 2  # of the error between executions
# A machine's speed moves all code alike. So a rise must be large for the code itself, or be most of the change.
LEAST_OF_ITSELF, MOST_OF_CHANGE = 0.25, 0.5
LEAST_IN_PART = 0.2
UNMOVED_WEIGHT = 1.3  # lines are taken to have moved only if that fits so many times better
MOSTLY_THREADS = 2 / 3
LEAST_THREADS = 1.3  # at once, for them to meet each other

Key = TypeVar("Key", bound=Hashable)


class Spot(NamedTuple):
    """A function of the user's within a kernel. It is the same in two builds, whether it is inlined or not."""

    kernel: str
    file: str
    function: str


@dataclass(frozen=True, eq=False, slots=True)
class Spent:
    """One row, with what its stack says. Times are those of one execution."""

    row: Row
    clock: float
    seconds: float
    count: float
    variance: float  # of `clock`, from sampling
    spot: Spot
    function: str
    line: Line | None
    entry: str
    part: str
    waits: bool
    size: float = 0  # of a span, as is the next
    covered: float = 0

    @property
    def stack(self) -> Stack:
        return self.row.stack

    @property
    def source(self) -> str | None:
        return str(self.line) if self.line else None


class Common(TypedDict):
    """The fields that every cause takes from its group."""

    seconds: float
    place: Place
    parts: tuple[str, ...]
    more_places: int
    is_rise: bool


@dataclass
class Group:
    """Rows of the two sides that stand for each other."""

    before: list[Spent] = field(default_factory=list)
    after: list[Spent] = field(default_factory=list)
    more_places: int = 0

    @property
    def rise(self) -> float:
        return clock_of(self.after) - clock_of(self.before)

    def only(self, wanted: Callable[[Spent], object]) -> "Group":
        return Group([each for each in self.before if wanted(each)], [each for each in self.after if wanted(each)])

    def by(self, key: Callable[[Spent], Key]) -> dict[Key, "Group"]:
        groups: dict[Key, Group] = defaultdict(Group)
        for each in self.before:
            groups[key(each)].before.append(each)
        for each in self.after:
            groups[key(each)].after.append(each)
        return groups

    def by_line(self) -> dict[int, "Group"]:
        """Of one function, by the new side's numbers."""
        shift, old = _shift(clocks_by_line(self.before), clocks_by_line(self.after)), set(self.before)
        return self.by(lambda each: each.line.number + (shift if each in old else 0) if each.line else 0)

    def most_risen(self, key: Callable[[Spent], Key]) -> tuple[Key, "Group"]:
        """Among the values that the new side has."""
        groups = [(value, group) for value, group in self.by(key).items() if group.after]
        return max(groups, key=lambda pair: (pair[1].rise, sum(each.count for each in pair[1].after)))

    @property
    def lost_threads(self) -> bool:
        """Whether it takes more of the clock mostly because fewer threads are at it at once."""
        if self.rise <= 0 or not clock_of(self.before):
            return False
        as_before = sum(each.seconds for each in self.after) / threads_at_once(self.before)
        return clock_of(self.after) - as_before >= MOSTLY_THREADS * self.rise

    @property
    def place(self) -> Place:
        """The line that rose most, in the function that rose most."""
        spot, own = self.most_risen(lambda each: each.spot)
        before, after = clocks_by_line(own.before), clocks_by_line(own.after)
        shift = _shift(before, after)
        number = max(after, key=lambda line: (line > 0, after[line] - before[line - shift]))
        spent = next(each for each in own.after if (each.line.number if each.line else 0) == number)
        return Place(spent.function or None, spent.source, spot.kernel or None)


@dataclass(frozen=True)
class Sides:
    """The rows that no detector has claimed yet."""

    left: Group
    everything: Group
    base: Run | None  # None for the costs of a single trace
    new: Run
    change: float
    least: float  # seconds, for a cause to be worth naming
    spans: Group = field(default_factory=Group)  # of CUDA's, while `left` and `everything` hold the host's samples

    def without(self, groups: Iterable[Group]) -> "Sides":
        claimed = {each for group in groups for each in (*group.before, *group.after)}
        left, spans = (rows.only(lambda each: each not in claimed) for rows in (self.left, self.spans))
        return replace(self, left=left, spans=spans)

    def has_risen(self, group: Group, seconds: float | None = None) -> bool:
        rise = group.rise if seconds is None else seconds
        error = sqrt(sum(each.variance for each in (*group.before, *group.after)))
        is_large = rise >= LEAST_OF_ITSELF * clock_of(group.before) or rise >= MOST_OF_CHANGE * self.change > 0
        return bool(group.after) and is_large and rise >= max(self.least, DEVIATIONS * error)

    def is_steady(self, group: Group) -> bool:
        """Whether its rise is more than it varies between executions. A busy machine makes any code take longer."""
        squared_error = 0.0
        for run, rows in ((self.base, group.before), (self.new, group.after)):
            totals = dict.fromkeys((each.number for each in run.trace.executions) if run and run.trace else (), 0.0)
            for each in rows:
                totals[each.row.execution] += each.clock * len(totals)
            squared_error += variance(totals.values()) / len(totals) if len(totals) > 1 else 0
        return not self.base or group.rise >= STEADY_DEVIATIONS * sqrt(squared_error)

    def risen(self, groups: Iterable[Group]) -> list[Group]:
        """Those that rose, and then all the others as one, if together they did."""
        groups = list(groups)
        found = [each for each in groups if self.has_risen(each)]
        small = [each for each in groups if not self.has_risen(each) and each.rise > -self.least]
        rest = joined(small)
        rest.more_places = sum(each.rise > 0 for each in small) - 1
        return [*found, rest] if self.has_risen(rest) else found

    def common(self, group: Group, seconds: float | None = None) -> Common:
        parts = Counter[str]()
        for each in group.after:
            parts[each.part] += each.clock  # type: ignore[assignment]
        return Common(
            seconds=group.rise if seconds is None else seconds,
            place=group.place,
            parts=tuple(name for name, clock in parts.most_common() if clock >= LEAST_IN_PART * parts.total()),
            more_places=group.more_places,
            is_rise=self.base is not None,
        )

    def settings(self, pattern: str) -> tuple[Setting, ...]:
        """The variables of these names that differ between the sides."""
        before, after = (self.base or self.new).environment, self.new.environment
        keys = sorted(key for key in before.keys() | after.keys() if re.fullmatch(rf"\$(?:{pattern})", key))
        return tuple(
            Setting(key[1:], before.get(key), after.get(key)) for key in keys if before.get(key) != after.get(key)
        )


Detector = Callable[[Sides], tuple[Sequence[Cause], Sides]]  # gives its causes, and what it leaves to the others


def clock_of(rows: Iterable[Spent]) -> float:
    return sum(each.clock for each in rows)


def totals(name: str, group: Group, value: Callable[[Spent], float]) -> Counts:
    return Counts(name, sum(map(value, group.before)), sum(map(value, group.after)))


def threads_at_once(rows: Sequence[Spent]) -> float:
    return sum(each.seconds for each in rows) / clock_of(rows)


def threads_running(rows: Sequence[Spent]) -> float:
    """As they were recorded. `threads_at_once` counts their wait for a processor too, and so can be less than one."""
    return sum(each.row.seconds for each in rows) / sum(each.row.clock for each in rows)


def ran_together(rows: Sequence[Spent]) -> bool:
    return threads_running(rows) >= LEAST_THREADS


def joined(groups: Iterable[Group]) -> Group:
    whole = Group()
    for group in groups:
        whole.before += group.before
        whole.after += group.after
    return whole


def spot_of(stack: Stack, kernel: str, by_lines: bool = True) -> tuple[Spot, str, Line | None]:
    """With the function's name as it is shown, and the line."""
    if not by_lines:  # one side has no lines, and so does not know what was inlined
        stack = tuple(replace(each, lines=()) for each in stack)
    if not (frame := users_frame(stack)):
        return Spot(kernel, "", entry_of(stack)), "", None
    name = without_arguments(frame.function)
    if not frame.line:
        return Spot(kernel, "", name), frame.function, None
    # An inlined function that has no symbol is known only by the last part of its name, and a lambda not even by that.
    last, outer = name.rpartition("::")[2], stack[frame.depth].function
    is_call_operator = last.startswith(("lambda", "operator()", "_FUN")) or last == "operator"
    is_users = origin_in_file(bare(outer.name), None) == Origin.OWN
    shown = frame.function if not name.startswith("operator") else name_of(outer) if is_users else "a lambda"
    return Spot(kernel, PurePath(frame.line.file).name, "lambda" if is_call_operator else last), shown, frame.line


def clocks_by_line(rows: list[Spent]) -> defaultdict[int, float]:
    clocks = defaultdict[int, float](float)
    for each in rows:
        clocks[each.line.number if each.line else 0] += each.clock
    return clocks


def _shift(before: dict[int, float], after: dict[int, float]) -> int:
    """By how many lines an edit further up moved this function: the shift under which most of its time overlaps."""
    hottest = [sorted(side, key=side.__getitem__)[-8:] for side in (before, after)]
    shifts = sorted({0, *(new - old for old in hottest[0] for new in hottest[1])}, key=abs)

    def overlap(shift: int) -> float:
        common = sum(min(clock, after.get(line + shift, 0)) for line, clock in before.items())
        return common if shift else common * UNMOVED_WEIGHT

    return max(shifts, key=overlap)
