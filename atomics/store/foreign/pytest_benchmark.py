"""pytest-benchmark's JSON, from version 2.5 on."""

import re
from datetime import UTC
from math import isclose
from statistics import median
from typing import Any

from msgspec import Struct

from atomics.model import Case, Commit, Measurement, Run, Value
from atomics.store.foreign.common import Json, is_time, one_for_each_id, shaped, timed
from atomics.store.foreign.values import as_float, facts, iso_time, numbers

TOOL = "pytest-benchmark"
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")  # in the repr of a parameter; it changes with every process
WALL_CLOCKS = ("perf_counter", "time", "monotonic", "default_timer")
NO_COMMIT = ("unversioned", "unknown")


class Entry(Struct):
    fullname: str
    stats: Json | None = None
    params: Json | None = None
    extra_info: Json | None = None
    options: Any = None


class Document(Struct):
    benchmarks: list[Entry]
    machine_info: Json | None = None
    commit_info: Json | None = None
    datetime: Any = None
    version: Any = None


def recognises(document: Json) -> bool:
    entries = document["benchmarks"]
    first = entries[0] if isinstance(entries, list) and entries else None
    return "machine_info" in document or (isinstance(first, dict) and {"fullname", "stats"} <= first.keys())


def read(content: Json) -> Run:
    document = shaped(content, Document)
    machine = document.machine_info or {}
    cpu = machine["cpu"] if isinstance(machine.get("cpu"), dict) else {}
    hardware = {
        "cpu": cpu.get("brand_raw") or cpu.get("brand"),
        "architecture": machine.get("machine"),
        "cores": cpu.get("count"),
        "cpu generation": f"family {cpu['family']} model {cpu.get('model')}" if "family" in cpu else None,
    }
    environment = {
        "python": machine.get("python_version"),
        "python implementation": machine.get("python_implementation"),
        "python compiler": machine.get("python_compiler"),
        "system": machine.get("system"),
        "kernel": machine.get("release"),
        TOOL: document.version,
    }
    return Run(
        measurements=one_for_each_id(map(_measurement, document.benchmarks)),
        hardware=facts(hardware),
        environment=facts(environment),
        commit=_commit(document.commit_info or {}),
        created=iso_time(document.datetime, UTC),
    )


def plain_test(entry: Json) -> Measurement:
    return _measurement(shaped(entry, Entry))


def _measurement(entry: Entry) -> Measurement:
    params = {axis: _param_value(value) for axis, value in (entry.params or {}).items()}
    case = Case(entry.fullname, entry.fullname.partition("[")[0], params, figure=_figure(entry.options))
    return timed(case, _rounds(entry.stats or {}), numbers(entry.extra_info or {}))


def _figure(options: object) -> str | None:
    timer = str(options.get("timer") or "").rpartition(".")[2] if isinstance(options, dict) else ""
    return "wall time" if timer in WALL_CLOCKS else f"the time by {timer}" if timer else None


def _param_value(value: object) -> Value:
    return value if isinstance(value, int | float | None) else ADDRESS.sub("", str(value))


def _rounds(stats: Json) -> list[float]:
    """The median is what the tool reported, so raw data that do not bear it out are not used."""
    reported = as_float(stats.get("median"))
    data = list(map(as_float, stats["data"])) if isinstance(stats.get("data"), list) else []
    return data if data and all(map(is_time, data)) and isclose(median(data), reported) else [reported]


def _commit(info: Json) -> Commit | None:
    known = facts(info)
    if known.get("id", "unknown") in NO_COMMIT:
        return None
    branch = known.get("branch")
    is_named = branch not in ("(unknown)", "(detached head)")
    return Commit(known["id"], iso_time(known.get("time")), branch if is_named else None, info.get("dirty") is True)
