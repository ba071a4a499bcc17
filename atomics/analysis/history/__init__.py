"""Each case over many runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import log
from statistics import median

from atomics.analysis.compare import FALSE_ALARM_RATE
from atomics.analysis.history.commit_order import in_commit_order, is_undated
from atomics.analysis.history.series import Change, Point, Series
from atomics.analysis.history.steps import find_steps
from atomics.analysis.margins import DEFAULT_MARGIN, Margins
from atomics.model import Measurement, Run


@dataclass(frozen=True)
class History:
    """The runs in order, and a series for each case."""

    runs: list[Run]  # oldest commit first
    series: list[Series]
    known_commits: set[str]  # the ids that git could place
    untimed: list[Run]  # left out: audits, and other runs that timed nothing
    broken: list[Measurement]  # in the last run that has the case

    @property
    def undated(self) -> list[Run]:
        """Those that only the order given could place."""
        return [run for run in self.runs if is_undated(run) and not self.is_known(run)]

    def is_known(self, run: Run) -> bool:
        return run.commit is not None and run.commit.id in self.known_commits


def history(runs: list[Run], margins: Margins | None = None) -> History:
    """Ancestry comes from the repository of the current folder."""
    ordered, known = in_commit_order([run for run in runs if _has_benches(run)])
    points: dict[str, list[Point]] = {}
    latest: dict[str, Measurement] = {}
    for position, run in enumerate(ordered):
        for measurement in run.measurements:
            latest[measurement.case.id] = measurement
            if seconds := measurement.seconds:
                points.setdefault(measurement.case.id, []).append(Point(position, run, measurement, seconds))
    controls = [_controls(run) for run in ordered]
    places = sum(len(each) - 1 for each in points.values())  # where a step could be
    found = [Series(case_id, each, changes=list(_changes(each))) for case_id, each in points.items()]
    for series in found:
        margin = (margins or Margins()).of(series.id)
        find_steps(series, controls, DEFAULT_MARGIN if margin is None else margin, FALSE_ALARM_RATE / max(places, 1))
    broken = [each for each in latest.values() if each.status in ("failed", "invalid")]
    return History(ordered, found, known, [run for run in runs if not _has_benches(run)], broken)


def _has_benches(run: Run) -> bool:
    """A run in which everything broke belongs in the history. An audit does not."""
    return run.is_timed and any(each.samples or each.status != "skipped" for each in run.measurements)


def _controls(run: Run) -> dict[str, float]:
    times = {key: [each.seconds for each in samples if not each.disturbed] for key, samples in run.controls.items()}
    return {key: log(median(each)) for key, each in times.items() if each}


def _changes(points: list[Point]) -> Iterator[Change]:
    last_named = points[0].measurement.mechanism
    for index, (old, new) in enumerate(pairwise(point.measurement for point in points), 1):
        if old.case.version != new.case.version:
            yield Change(index, f"the workload changed from version {old.case.version} to {new.case.version}")
        elif last_named != new.mechanism and not {last_named, new.mechanism} & {None, "unknown"}:
            yield Change(index, f"{last_named} became {new.mechanism}")
        if new.mechanism not in (None, "unknown"):
            last_named = new.mechanism
