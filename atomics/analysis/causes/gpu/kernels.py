"""Why a GPU's kernel takes longer: its atomics, its resources, or only its work."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from atomics.analysis.causes.counts import is_more, is_notable
from atomics.analysis.causes.gpu.resources import changed_resources, lower_occupancy, shapes_of, spill, threads_ratio
from atomics.analysis.causes.gpu.sites import (
    crowding,
    is_bound_by_one_slice,
    lasting,
    may_be_unrolled,
    reaching_the_cache,
    without_unchanged,
    worsened_sites,
)
from atomics.analysis.causes.gpu.spans import has_risen, kernel_location, label_of, of_kind
from atomics.analysis.causes.sides import Common, Group, Sides, Spent, clock_of, joined, totals
from atomics.analysis.site_changes import site_changes
from atomics.model import Run
from atomics.model.causes import Cause, Counts, HotSite, Place, Work
from atomics.model.counters import AtomicRequests, mean_of
from atomics.model.gpu_causes import Crowding, GpuContention, KernelWork
from atomics.model.launches import LaunchShape
from atomics.model.sites import Site
from atomics.model.trace import Trace

MOSTLY = 0.5
LEAST_STALL = 0.02  # of a kernel's time
GRID_LEEWAY = 1.25  # more threads may add this much more time than their share


def kernels(sides: Sides) -> tuple[list[Cause], Sides]:
    rows = sides.spans.only(of_kind("gpu kernel"))
    causes: list[Cause] = []
    unnamed = []
    for group, replaced in _with_replaced(rows):
        found = list(Kernel(sides, group, replaced).causes()) if group.after else []
        causes += found
        unnamed += [] if found else [Group(group.before + replaced, group.after)]
    rest = joined(unnamed)  # a slower clock, or another compiler, can spread a rise thinly over them all
    rest.more_places = sum(each.rise > 0 for each in unnamed) - 1
    if sides.base and rest.more_places > 0 and has_risen(sides, rest):
        causes.append(Work(**sides.common(rest), finding="unknown"))
    return causes, sides.without([rows])


def _with_replaced(rows: Group) -> Iterator[tuple[Group, list[Spent]]]:
    """Each kernel. A new one comes with those that its host function no longer launches."""
    groups = sorted(rows.by(lambda each: each.part).values(), key=lambda each: -each.rise)
    gone = [spent for group in groups if not group.after for spent in group.before]
    for group in (each for each in groups if each.after):
        launchers = set() if group.before else {each.spot.function for each in group.after}
        yield group, [each for each in gone if each.spot.function in launchers]
        gone = [each for each in gone if each.spot.function not in launchers]
    yield Group(gone, []), []


class Side(NamedTuple):
    """What one trace holds of a kernel. Where it has several instances, all but the sites are of the longest."""

    symbol: str
    sites: list[Site]
    first_line: str | None  # if that is the user's
    shapes: list[LaunchShape]
    counted: AtomicRequests | None

    @classmethod
    def of(cls, run: Run | None, rows: list[Spent]) -> "Side":
        if not run or not run.trace or not rows:
            return cls("", [], None, [], None)
        instances = Group([], rows).by(lambda each: each.row.scope.name if each.row.scope else "")
        symbol, longest = max(instances.items(), key=lambda item: item[1].rise)
        locations = {name: kernel_location(own.after[0]) for name, own in instances.items()}
        lines = location.lines if (location := locations[symbol]) else ()
        return cls(
            symbol,
            [site for each in locations.values() if each for site in each.function.sites],
            next((str(line) for line in lines if line.is_users), None),
            shapes_of(run.trace, symbol, label_of(longest.after[0])),
            next((each for each in run.trace.counters if each.symbol == symbol), None),
        )


class Counted(NamedTuple):
    """What the counters say of a kernel, and the launches of either side that say so."""

    crowding: Crowding
    before: AtomicRequests
    after: AtomicRequests


class Kernel:
    """One kernel on both sides. Of the kernels that a new one `replaced`, only the time counts."""

    def __init__(self, sides: Sides, rows: Group, replaced: Sequence[Spent] = ()) -> None:
        self._sides, self._rows = sides, Group([*rows.before, *replaced], rows.after)
        self._is_new = not rows.before  # as each is in a single trace
        self._launches = totals("launches", rows, lambda each: each.count)
        # What it would take if each launch took as long as before. The rest of its rise is that of each launch.
        more = self._launches.after / self._launches.before if self._launches.before and is_more(self._launches) else 1
        self._expected = clock_of(self._rows.before) * more
        self._longer = clock_of(rows.after) - self._expected

    @cached_property
    def _before(self) -> Side:
        return Side.of(self._sides.base, [] if self._is_new else self._rows.before)

    @cached_property
    def _after(self) -> Side:
        return Side.of(self._sides.new, self._rows.after)

    @property
    def is_inexplicably_slower(self) -> bool:
        """Whether each launch takes longer, though neither its code nor its counters say why."""
        if self._longer < max(MOSTLY * self._rows.rise, LEAST_STALL * self._expected):
            return False
        return not self._changed_site() and not self._exact_cause()

    def causes(self) -> Iterator[Cause]:
        site = self._changed_site()
        if site and site.change == "lost":
            yield site  # whether it costs time or not
        elif not has_risen(self._sides, self._rows):
            return
        elif has_risen(self._sides, self._rows, self._longer) and (exact := site or self._exact_cause()):
            yield exact
            if (rest := self._rows.rise - exact.seconds) >= self._sides.least:
                yield KernelWork(**self._common(rest, None), launches=self._launches, is_per_launch=False)
        else:
            yield self._work()

    def _changed_site(self) -> HotSite | None:
        sites = self._before.sites, self._after.sites
        changes = [each for each in worsened_sites(*sites) if not may_be_unrolled(each, *sites)]
        if not self._sides.base or not changes or (self._is_new and changes[0].sites[0].mechanism == "native"):
            return None
        first = changes[0]
        seconds = self._rows.rise if first.kind == "lost" else self._longer
        common = self._common(max(0, seconds), first.sites[0].source)
        return HotSite(**common, change=first.kind, sites=first.sites, old_scope=first.old_scope, on_gpu=True)

    def _exact_cause(self) -> Cause | None:
        if self._counted.crowding == "rose":
            return self._contention()
        before, after = self._before.shapes, self._after.shapes
        if not before or not after:
            return None
        # Resources are weaker evidence than sites and counters, so a larger grid is allowed for first.
        expected = self._expected * max(1, threads_ratio(before, after))
        seconds = clock_of(self._rows.after) - expected
        if not expected or seconds < MOSTLY * self._longer:
            return None
        common, slowdown = self._common(seconds, self._after.first_line), 1 + seconds / expected
        return spill(common, self._to_count, before[0], after[0]) or lower_occupancy(
            common, self._to_count, before[0], after[0], slowdown
        )

    def _contention(self) -> GpuContention:
        sites = reaching_the_cache(self._after.sites)
        _, before, after = self._counted
        return GpuContention(
            **self._common(self._longer, next((site.source for site in sites if site.source), None)),
            sites=sites,
            busiest=Counts("requests", before.busiest, after.busiest),
            share=Counts("share", *(each.busiest / each.requests if each.requests else 0 for each in (before, after))),
        )

    def _work(self) -> KernelWork:
        before, after, is_per_launch = self._before, self._after, self._is_per_launch
        crowded, old, new = self._counted
        return KernelWork(
            **self._common(self._rows.rise, after.first_line if is_per_launch or not self._sides.base else None),
            to_count=self._to_count,
            launches=self._launches if is_notable(self._launches) else None,
            is_per_launch=is_per_launch,
            resources=changed_resources(before.shapes[0], after.shapes[0]) if before.shapes and after.shapes else (),
            grew_with_its_grid=self._grew_with_its_grid,
            has_same_sites=not site_changes(before.sites, after.sites),
            atomics=tuple(site for site in after.sites if site.mechanism != "fence"),
            crowding=crowded,
            busiest=Counts("requests", old.busiest, new.busiest) if old.launches and new.launches else None,
            uncounted=old.uncounted or new.uncounted,
            may_migrate=_has_unrecorded_migrations(self._sides),
        )

    @property
    def _grew_with_its_grid(self) -> bool:
        more_threads = threads_ratio(self._before.shapes, self._after.shapes) - 1
        return 0 < self._longer <= GRID_LEEWAY * more_threads * self._expected

    @property
    def _is_per_launch(self) -> bool:
        """Whether longer launches are a good part of its rise."""
        return not self._is_new and has_risen(self._sides, self._rows, self._longer)

    @cached_property
    def _counted(self) -> Counted:
        """The counts are of all launches of the symbol, also of those under another Kokkos label."""
        before, after = (each.counted or AtomicRequests("") for each in (self._before, self._after))
        seconds = totals("seconds", self._rows, lambda each: each.seconds)
        launch = seconds.after / (self._launches.after or 1)
        added = launch - seconds.before / (self._launches.before or 1)
        if self._is_new or not after.launches or added <= 0:
            is_crowded = self._is_new and is_bound_by_one_slice(after, launch)
            return Counted("rose" if is_crowded else "uncounted", before, after)
        old, new = without_unchanged(before, after)
        if self._has_slower_namesake:
            if not (own := lasting(new, launch)):
                return Counted("not slow when counted", old, new)
            found, *others = {crowding(old, each, added) for each in own}
            return Counted("mixed" if others else found, old, mean_of(own))
        share = min(1, self._launches.after / _launches_of(self._sides.new, after.symbol))
        return Counted(crowding(old, new, added * share * after.launches / new.launches), old, new)

    @property
    def _has_slower_namesake(self) -> bool:
        """Whether the same code got slower under another label too."""
        same_code = self._sides.spans.only(lambda each: each.row.scope and each.row.scope.name == self._after.symbol)
        others = same_code.only(lambda each: each.part != self._rows.after[0].part).by(lambda each: each.part)
        return any(has_risen(self._sides, each) for each in others.values())

    @property
    def _to_count(self) -> tuple[str, str] | None:
        is_suspect = (self._is_new or self._is_per_launch) and reaching_the_cache(self._after.sites)
        is_open = is_suspect and not self._after.counted
        return (self._before.symbol, self._after.symbol) if is_open else None

    def _common(self, seconds: float, source: str | None) -> Common:
        """A library's kernel has no line of the user's, and goes by the line that launches it."""
        common = self._sides.common(self._rows, seconds)
        if source:
            common["place"] = Place(source=source, kernel=common["place"].kernel)
        return common


def _launches_of(run: Run, symbol: str) -> float:
    trace = run.trace or Trace()
    launches = sum(row.times for row in trace.rows if row.scope and row.scope.name == symbol)
    return max(launches, 1) / len(trace.executions)


def _has_unrecorded_migrations(sides: Sides) -> bool:
    """Not every driver reports them."""
    rows = (sides.new.trace or Trace()).rows
    scopes = {row.scope for row in rows if row.scope}
    is_managed = any(each.kind == "call" and "Managed" in each.name for each in scopes)
    return is_managed and not any(each.kind == "migration" for each in scopes)
