"""A folder of files as one run, each file one process."""

from collections import defaultdict
from dataclasses import replace

from atomics.model import Measurement, Run, Sample
from atomics.store.records import median_counters


def as_one_run(runs: list[Run], name: str) -> Run:
    cases: dict[str, list[Measurement]] = defaultdict(list)
    controls: dict[str, list[Sample]] = defaultdict(list)
    for process, run in enumerate(runs):
        for measurement in run.measurements:
            cases[measurement.case.id].append(replace(measurement, samples=_as_process(measurement.usable, process)))
        for key, samples in run.controls.items():
            controls[key] += _as_process(samples, process)
    first = runs[0]
    return replace(
        first,
        measurements=[_joined(parts) for parts in cases.values()],
        hardware=_joined_facts([run.hardware for run in runs]),
        environment=_joined_facts([run.environment for run in runs]),
        settings={**first.settings, "processes": len(runs)},
        controls=dict(controls),
        commit=first.commit if all(run.commit == first.commit for run in runs) else None,
        partial=any(run.partial for run in runs),
        name=name,
        label=None,
    )


def _as_process(samples: list[Sample], process: int) -> list[Sample]:
    if len(samples) <= 1:
        return [replace(sample, process=process) for sample in samples]
    medians = [sample.seconds for sample in samples]
    return [Sample(process, medians, disturbed=all(sample.disturbed for sample in samples))]


def _joined(parts: list[Measurement]) -> Measurement:
    if broken := [part for part in parts if part.status in ("failed", "invalid")]:
        return replace(broken[0], samples=[])
    measured = [part for part in parts if part.status == "ok"]
    if not measured:
        return parts[0]
    first = measured[0]
    if any(part.case.version != first.case.version for part in measured):
        return Measurement(first.case, "invalid", "the files hold different versions of this workload")
    warnings = [warning for part in measured for warning in part.warnings]
    if any(part.mechanism != first.mechanism for part in measured):
        warnings.append("the mechanism differs between the files")
    return replace(
        first,
        samples=[sample for part in measured for sample in part.samples],
        verified=all(part.verified for part in measured),
        counters=median_counters(measured),
        warnings=list(dict.fromkeys(warnings)),
    )


def _joined_facts(facts: list[dict[str, str]]) -> dict[str, str]:
    """Where the files disagree all values are kept, so that mixed hardware shows."""
    keys = dict.fromkeys(key for fact in facts for key in fact)
    return {key: " / ".join(sorted({fact[key] for fact in facts if key in fact})) for key in keys}
