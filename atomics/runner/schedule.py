"""The order in which a run's samples are taken, and which cases need no more of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import log, sqrt
from statistics import fmean, pstdev
from time import monotonic

from atomics.analysis.statistics import independent
from atomics.model import Measurement
from atomics.model.protocol import PROFILES
from atomics.runner.recording import Recording

SPARE_PROCESSES = 3  # for the cases whose samples had to be thrown away
# A case on the GPU's own clock is settled when a comparison with a like run would have an interval as narrow as this.
LEAST_PROCESSES, SETTLED = 3, 0.012
SETTLED_RETRYING = 0.025  # for CAS loops and locks, which seldom repeat so closely
COSTLY_SECONDS = 0.2  # it is also settled once a timing from each of its processes adds up to this
USUAL_ALPHA = 0.05 / 250  # of a case in a comparison of two default runs
CASE_SECONDS = 0.025  # in one process, after which a case is visited no more
STEADY = 0.02  # nor are contending threads, once the standard error of their rounds is below this
LEAST_VISITS = 2

# Called before each sample with the process's number, the share of the run that is done, and the case.
Progress = Callable[[int, float, str], None]


def take_samples(recording: Recording, processes: int, progress: Progress, *, until_settled: bool = False) -> None:
    """Each process measures every case that is not settled, so a case's samples are spread over the whole run."""
    start, settled = monotonic(), set[str]()
    laps, costs = PROFILES[recording.setup.selection.profile].laps, defaultdict[str, float](float)
    overheads: list[float] = []  # they differ, as workers start in batches
    for process in range(processes + min(SPARE_PROCESSES, processes - 1)):
        cases = recording.runnable() if process < processes else recording.lacking(processes)
        cases = [case_id for case_id in cases if case_id not in settled]
        expected = fmean(overheads or [0]) + sum(costs[case_id] for case_id in cases)  # as in the last process
        begun, costs, spent, visited = monotonic(), defaultdict(float), defaultdict[str, float](float), Counter[str]()
        for case_id in _in_laps(cases, recording.visits, laps):
            found = recording.measurements[case_id]
            is_spent = visited[case_id] >= LEAST_VISITS and (spent[case_id] > CASE_SECONDS or _is_steady(found))
            if is_spent or found.status != "ok":
                continue
            now = monotonic()
            whole = expected if process else (now - begun) * len(cases) / max(len(visited), 1)
            left = max(0, whole * (processes - process) - (now - begun))
            progress(
                min(process, processes - 1), (now - start) / (now - start + left) if left else bool(process), case_id
            )
            recording.measure(case_id, process, in_laps=True)
            costs[case_id] += (seconds := monotonic() - now) * bool(visited)  # the first one also starts the worker
            spent[case_id] += seconds * bool(visited[case_id])
            visited[case_id] += 1
        recording.end_process()
        overheads.append(monotonic() - begun - sum(costs.values()))
        settled |= {each for each in cases if until_settled and _is_settled(recording.measurements[each])}


def _in_laps(cases: Sequence[str], visits: Mapping[str, int], laps: int) -> Iterator[str]:
    """Those that want fewer visits than there are laps are dealt out over them. One that is new comes in the first."""
    alike: dict[int, list[str]] = defaultdict(list)
    for case_id in (each for each in cases if each in visits):
        alike[visits[case_id]].append(case_id)
    # Neighbours stay together, since they share their inputs.
    first = {each: n * (laps // times) // len(own) for times, own in alike.items() for n, each in enumerate(own)}
    for lap in range(laps):
        for case_id in cases:
            if (lap - first.get(case_id, 0)) % (laps // visits.get(case_id, 1)) == 0:
                yield case_id


def _is_steady(found: Measurement) -> bool:
    if not (found.samples and (last := found.samples[-1]).distance) or last.disturbed:
        return False
    return len(last.rounds) >= 2 * LEAST_VISITS and pstdev(map(log, last.rounds)) < STEADY * sqrt(len(last.rounds) - 1)


def _is_settled(found: Measurement) -> bool:
    if found.controls != ["gpu"] or len(found.samples) < LEAST_PROCESSES or not found.seconds:
        return False
    times = [sample.seconds for sample in found.samples]
    timing = found.seconds * (found.work or 1) * int(found.case.params.get("threads") or 1)
    enough = SETTLED_RETRYING if found.case.params.get("strategy") in ("cas", "lock") else SETTLED
    return timing * len(times) >= COSTLY_SECONDS or independent(times, times).reach(USUAL_ALPHA) <= log(1 + enough)
