"""Google Benchmark's JSON, with the context that Kokkos adds to it."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from math import inf

from msgspec import Struct

from atomics.model import Case, Commit, Measurement, Params, Run
from atomics.store.folder import UNLIKE_REPEATS
from atomics.store.foreign.common import (
    Json,
    NewerFormat,
    one_for_each_id,
    pooled,
    shaped,
    timed,
    warned,
)
from atomics.store.foreign.values import as_float, axis_value, facts, iso_time, numbers

TOOL = "Google Benchmark"
SCHEMA_VERSION = 1
PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0}
BOOKKEEPING = {
    "family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads", "iterations",
    "real_time", "cpu_time", "name", "run_name", "aggregate_name", "label",
}  # fmt: skip
# The parts of a name that say how it was timed, not what.
TIMING_OPTION = re.compile(r"(iterations|repeats|min_time|min_warmup_time):.*|(real|manual|process)_time")
NAMED_ARGUMENT = re.compile(r"([^:]+):([^:]+)")
NOT_ENVIRONMENT = {"date", "host_name", "executable", "num_cpus", "mhz_per_cpu", "json_schema_version"}
KOKKOS_GPU = re.compile(r"Cuda\[ \d+ \] (.{1,80}?)(?: capability| :|$)")
EACH_THREAD = "the time of one thread's iteration"

Rows = dict[str | None, list[Json]]  # by the statistic that they hold, which is None for a repetition


class Cache(Struct):
    type: str
    level: int
    size: int


class Document(Struct):
    benchmarks: list[Json]
    context: Json | None = None


def recognises(document: Json) -> bool:
    context, rows = document.get("context"), document["benchmarks"]
    first = rows[0] if isinstance(rows, list) and rows else None
    if isinstance(first, dict) and "real_time" in first:
        return True
    # Other harnesses, such as Android's, have a `context` beside their `benchmarks` too.
    return isinstance(context, dict) and (not rows or bool(context.keys() & {"num_cpus", "library_build_type"}))


def read(content: Json) -> Run:
    context = content.get("context")
    if isinstance(context, dict) and as_float(version := context.get("json_schema_version")) > SCHEMA_VERSION:
        raise NewerFormat(version)
    document = shaped(content, Document)
    context = document.context or {}
    return Run(
        measurements=one_for_each_id(
            _with_figure(_measurement(name, rows), rows, context)
            for (name, _), rows in _cases(document.benchmarks).items()
        ),
        settings={"program": str(context["executable"]).replace("\\", "/").rpartition("/")[2]}
        if context.get("executable")
        else {},
        hardware=_hardware(context),
        environment=_environment(context),
        commit=_commit(facts(context)),
        created=iso_time(context.get("date")),
    )


def _cases(rows: list[Json]) -> dict[tuple[str, str], Rows]:
    """By name, and by whatever tells namesakes apart."""
    for index, row in enumerate(rows):
        if not isinstance(row.get("name"), str):
            raise ValueError(f"benchmark {index + 1} has no name")
    unmarked = _unmarked_aggregates(Counter(row["name"] for row in rows if "run_type" not in row))
    named = []
    for row in rows:
        name, statistic = row["name"], None
        if row.get("run_type") == "aggregate" or ("run_type" not in row and name in unmarked):
            stem, _, suffix = name.rpartition("_")
            name, statistic = str(row.get("run_name", stem)), str(row.get("aggregate_name", suffix))
        if statistic not in ("BigO", "RMS"):  # fits over a whole family
            named.append((name, statistic, row))
    # With no index, rows are repetitions if an aggregate follows them, or nothing speaks against it.
    times: dict[str, list[float]] = defaultdict(list)
    for name, statistic, row in named:
        times[name] += (
            [] if statistic or row.keys() & {"run_type", "error_occurred"} else [as_float(row.get("real_time"))]
        )
    repeated = {name for name, own in times.items() if not own or max(own) <= UNLIKE_REPEATS * min(own)}
    repeated |= {name for name, statistic, _ in named if statistic}
    cases: dict[tuple[str, str], Rows] = defaultdict(lambda: defaultdict(list))
    seen, last = Counter[object](), {}
    for name, statistic, row in named:
        if "family_index" in row:
            which = str((row["family_index"], row.get("per_family_instance_index")))
        elif statistic or "repetition_index" in row or name not in repeated:
            seen[key := (name, statistic, str(row.get("repetition_index")))] += 1
            which = last[name, bool(statistic)] = str(seen[key])
        else:  # an old version's repetition: it belongs to the aggregates that follow it
            which = str(int(last.get((name, True), 0)) + 1)
        cases[name, which][statistic].append(row)
    return cases


def _with_figure(measurement: Measurement, rows: Rows, context: Json) -> Measurement:
    """Version 1.9.0 stopped dividing the time by the threads. Those before 1.8.4 do not name themselves."""
    threads = as_float(next(iter(rows.values()))[0].get("threads", measurement.case.params.get("threads")))
    if not 1 < threads < inf:
        return measurement
    named = str(context.get("library_version", "v1.8"))
    version = re.match(r"v?([1-9]\d{0,3})\.(\d{1,4})", named)
    is_divided = version and (int(version[1]), int(version[2])) < (1, 9)
    figure = "the time over all threads' iterations" if is_divided else EACH_THREAD if version else f"{named}'s time"
    conversions = {EACH_THREAD: threads} if is_divided else {}
    return replace(measurement, case=replace(measurement.case, figure=figure), conversions=conversions)


def _unmarked_aggregates(names: Counter[str]) -> set[str]:
    """Old versions mark an aggregate only by a suffix, which a real benchmark may have too: `copy_mean`."""

    def is_aggregate(name: str) -> bool:
        stem, _, suffix = name.rpartition("_")
        summarised = f"{stem}_mean" in names and f"{stem}_stddev" in names
        if suffix in ("mean", "median", "stddev", "cv"):
            is_repeated = f"{name}_stddev" in names
            return not is_repeated and (summarised or names[stem] > names[name])
        return suffix in ("BigO", "RMS") or (summarised and names[name] == 1)

    return set(filter(is_aggregate, names))


def _measurement(name: str, rows: Rows) -> Measurement:
    case = _case(name)
    statistic = next((each for each in (None, "median", "mean") if each in rows), "")
    if statistic not in rows:
        return Measurement(case, "invalid", "the file holds neither its repetitions nor their median or mean")
    measurement = pooled([_repetition(case, row) for row in rows[statistic]])
    return warned(measurement, "the time is a mean: the file has no median") if statistic == "mean" else measurement


def _repetition(case: Case, row: Json) -> Measurement:
    # Such rows have a time of 0, or that of the iterations before the error.
    if row.get("error_occurred") is True:
        return Measurement(case, "failed", str(row.get("error_message") or "an error occurred"))
    if row.get("skipped") is True:
        return Measurement(case, "skipped", str(row.get("skip_message") or "skipped"))
    unit = str(row.get("time_unit", "ns"))  # the only one before there was a choice
    if unit not in PER_SECOND:
        return Measurement(case, "invalid", f"unknown time unit {unit!r}")
    real, cpu = (as_float(row.get(key)) / PER_SECOND[unit] for key in ("real_time", "cpu_time"))
    counters = {key: as_float(value) for key, value in row.items() if key not in BOOKKEEPING}
    return timed(case, [real], numbers({**counters, "cpu_seconds": cpu}))


def _case(name: str) -> Case:
    """`Copy<int>/64/threads:2` is of the family Copy, with the axes template, arg1 and threads."""
    head, *arguments = name.split("/")
    family, _, template = head.partition("<")
    params: Params = {"template": axis_value(template.removesuffix(">"))} if template else {}
    for position, argument in enumerate(arguments, 1):
        if not TIMING_OPTION.fullmatch(argument):
            named = NAMED_ARGUMENT.fullmatch(argument)
            params[named[1] if named else f"arg{position}"] = axis_value(named[2] if named else argument)
    return Case(name, family or name, params)


def _hardware(context: Json) -> dict[str, str]:
    """The format does not name the processor. Its caches are the best sign of another one."""
    caches = shaped(context.get("caches") or [], list[Cache])
    kilo = 1000 if all(cache.size % 1000 == 0 for cache in caches) else 1024  # old versions took a KiB for 1000 bytes
    sizes = [f"L{cache.level} {cache.type.lower()} {cache.size // kilo} KiB" for cache in caches]
    gpus = {match[1] for value in facts(context).values() if (match := KOKKOS_GPU.search(value))}
    return facts({"cores": context.get("num_cpus"), "caches": ", ".join(sizes), "gpu": ", ".join(sorted(gpus))})


def _environment(context: Json) -> dict[str, str]:
    return {
        TOOL if key == "library_version" else key: value
        for key, value in facts(context).items()
        if key not in NOT_ENVIRONMENT and not key.startswith("GIT_") and not KOKKOS_GPU.search(value)
    }


def _commit(context: dict[str, str]) -> Commit | None:
    if "GIT_COMMIT_HASH" not in context:
        return None
    time, dirty = iso_time(context.get("GIT_COMMIT_DATE")), context.get("GIT_CLEAN_STATUS") == "DIRTY"
    return Commit(context["GIT_COMMIT_HASH"], time, context.get("GIT_BRANCH"), dirty)
