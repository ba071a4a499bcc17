"""Which cases of several runs are one and the same, and whether their figures mean the same."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from atomics.model import Measurement, Params, Run

Match = tuple[str, Measurement | None, Measurement | None]


def with_true_ids(runs: Sequence[Run]) -> list[Run]:
    """Where one id stands for other parameters in another run, each case takes the id that its own last had.

    pytest numbers parameters by position, so inserting one moves the ids of all that follow.
    """
    seen: dict[str, Params] = {}
    cases = [each.case for run in runs for each in run.measurements]
    moved = {case.family for case in cases if not _agree(seen.setdefault(case.id, case.params), case.params)}
    if not moved:
        return list(runs)
    names: dict[object, str] = {}
    renamed = []
    for run in reversed(runs):
        measurements, repeats = [], Counter[object]()
        for each in run.measurements:
            case = each.case
            if case.family in moved:
                values = ", ".join(f"{axis}={value}" for axis, value in sorted(case.params.items()))
                repeats[job := (case.family, values, case.line)] += 1
                if (key := (job, repeats[job])) not in names:
                    names[key] = f"{case.id} ({values})" if case.id in names.values() else case.id
                each = replace(each, case=replace(case, id=names[key]))
            measurements.append(each)
        renamed.append(replace(run, measurements=measurements))
    return renamed[::-1]


def matched(base: Run, new: Run) -> Iterator[Match]:
    """Each case of either run with its partner, by id. One that a folder split into lines faces the other's whole."""
    before, after = ({each.case.id: each for each in run.measurements} for run in (base, new))
    shared = set()
    for own, other in ((before, after), (after, before)):
        for each in list(own.values()):
            if each.case.id not in other and (whole := other.get(each.case.plain_id)):
                other[each.case.id] = replace(whole, case=replace(whole.case, id=each.case.id))
                shared.add(whole.case.id)
    for case_id in before | after:
        if case_id not in shared:
            yield case_id, *_in_one_figure(before.get(case_id), after.get(case_id))


def unlike(base: Measurement, new: Measurement) -> str | None:
    """Why their times do not mean the same."""
    if base.case.version != new.case.version:
        return f"the workload changed from version {base.case.version} to {new.case.version}"
    if base.case.figure and new.case.figure and base.case.figure != new.case.figure:
        return f"the figure changed from {base.case.figure} to {new.case.figure}"
    return None


def _in_one_figure(base: Measurement | None, new: Measurement | None) -> tuple[Measurement | None, Measurement | None]:
    if base and new and base.case.figure != new.case.figure:
        if new.case.figure in base.conversions:
            return _converted(base, str(new.case.figure)), new
        if base.case.figure in new.conversions:
            return base, _converted(new, str(base.case.figure))
    return base, new


def _converted(measurement: Measurement, figure: str) -> Measurement:
    factor = measurement.conversions[figure]
    samples = [replace(each, rounds=[factor * seconds for seconds in each.rounds]) for each in measurement.samples]
    warnings = [*measurement.warnings, f"its file gives {measurement.case.figure}, which is shown here as {figure}"]
    return replace(measurement, case=replace(measurement.case, figure=figure), samples=samples, warnings=warnings)


def _agree(first: Params, second: Params) -> bool:
    """An axis that only one of them records is no disagreement."""
    return first == second or all(first[k] == v or str(first[k]) == str(v) for k, v in second.items() if k in first)
