"""nvbench's JSON: version 1, and the layouts before it, which have objects where it has lists."""

from dataclasses import replace
from math import isclose
from typing import Any

from msgspec import Struct

from atomics.model import Case, Measurement, Params, Run, Value
from atomics.store.foreign.common import Json, NewerFormat, is_time, one_for_each_id, shaped, timed
from atomics.store.foreign.values import as_float, axis_value, facts, numbers

TOOL = "nvbench"
MAJOR_VERSION = 1
# The first of these that a state has is its time.
TIMES = (
    "nv/cold/time/gpu/median",
    "nv/cold/time/gpu/mean",
    "nv/batch/time/gpu/mean",
    "nv/cpu_only/time/cpu/median",
    "nv/cpu_only/time/cpu/mean",
)
OLD_TAGS = {
    "Average GPU Time (Cold)": "nv/cold/time/gpu/mean",
    "Average CPU Time (Cold)": "nv/cold/time/cpu/mean",
    "Average GPU Time (Batch)": "nv/batch/time/gpu/mean",
    "GPU Relative Standard Deviation (Cold)": "nv/cold/time/gpu/stdev/relative",
    "CPU Relative Standard Deviation (Cold)": "nv/cold/time/cpu/stdev/relative",
    "Number of Samples (Cold)": "nv/cold/sample_size",
    "Number of Samples (Batch)": "nv/batch/sample_size",
}
Named = list[Json] | dict[str, Json] | None


class State(Struct):
    name: str = ""
    description: str = ""  # the name, in one old layout
    device: int | None = None
    axis_values: Named = None
    summaries: Named = None
    is_skipped: bool = False
    skip_reason: str = ""


class Benchmark(Struct):
    name: str
    states: list[State] | dict[str, State] | None = None


class Device(Struct):
    id: int
    name: str
    ptx_version: Any = None
    ecc_state: Any = None


class Document(Struct):
    benchmarks: list[Benchmark] | None
    devices: list[Device] | None = None


def recognises(document: Json) -> bool:
    entries = document["benchmarks"]
    first = entries[0] if isinstance(entries, list) and entries else None
    has_states = isinstance(first, dict) and "states" in first
    return has_states or _version(document, "json", "major") is not None or ("devices" in document and not entries)


def read(content: Json) -> Run:
    if as_float(major := _version(content, "json", "major")) > MAJOR_VERSION:
        raise NewerFormat(major)
    document = shaped(content, Document)
    states = [(each.name, *state) for each in document.benchmarks or [] for state in _states(each)]
    used = {state.device for _, _, state in states if state.device is not None}
    devices = [device for device in document.devices or [] if device.id in used]
    labels = _device_labels(used, devices)
    measurements, tags = [], set()
    for family, name, state in states:
        measurement, tag = _measurement(_case(family, name, state, labels.get(state.device)), state)
        measurements.append(measurement)
        tags.add(tag)
    environment = {
        TOOL: _version(content, "nvbench", "string"),
        "nvbench commit": _version(content, "nvbench", "git_sha"),  # the harness's own, not that of the measured code
        "nvbench time": ", ".join(tag for tag in TIMES if tag in tags),
        "ptx version": _listed(device.ptx_version for device in devices),
        "ecc": _listed(device.ecc_state for device in devices),
    }
    hardware = {"gpu": _listed(device.name for device in devices)}
    argv = content["meta"].get("argv") if isinstance(content.get("meta"), dict) else None
    settings: Params = {"program": str(argv[0]).rpartition("/")[2]} if isinstance(argv, list) and argv else {}
    return Run(one_for_each_id(measurements), facts(hardware), facts(environment), settings)


def _version(document: Json, of: str, field: str) -> object:
    found: object = document
    for key in ("meta", "version", of, field):
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _listed(values: Any) -> str:
    return ", ".join(sorted({str(value) for value in values if value is not None}))


def _states(benchmark: Benchmark) -> list[tuple[str, State]]:
    if isinstance(benchmark.states, dict):
        return list(benchmark.states.items())
    return [(state.name or state.description, state) for state in benchmark.states or []]


def _device_labels(used: set[int], devices: list[Device]) -> dict[int | None, str]:
    """A device's number changes from job to job, so ids hold its name, or its rank among twins, and only if needed."""
    if len(used) < 2:
        return {}
    if len({device.name for device in devices}) == len(used):
        return {device.id: device.name for device in devices}
    return {number: str(rank) for rank, number in enumerate(sorted(used))}


def _by_name(items: object, key: str = "name") -> dict[str, Json]:
    if isinstance(items, dict):
        return shaped(items, dict[str, Json])
    return {str(item.get(key) or item.get("name")): item for item in shaped(items or [], list[Json])}


def _case(family: str, state_name: str, state: State, device: str | None) -> Case:
    axes = _by_name(state.axis_values)
    # Sorted, so that declaring the axes in another order gives the same id.
    params: Params = {axis: _axis_value(axes[axis]) for axis in sorted(axes)}
    if device:
        params = {"Device": device, **params}
    words = [f"{axis}={_spelled(axis, value, state_name)}" for axis, value in params.items()]
    return Case(" ".join([family, *words]), family, params)


def _axis_value(item: Json) -> Value:
    text = str(item.get("value"))
    return axis_value(text) if item.get("type") in ("int64", "float64") else text


def _spelled(axis: str, value: Value, state_name: str) -> str:
    """As nvbench prints it, but never so short that two values look alike."""
    if isinstance(value, int) and f" {axis}=2^{value.bit_length() - 1} " in f" {state_name} ":
        return f"2^{value.bit_length() - 1}"
    if isinstance(value, float):
        return f"{value:.5g}" if isclose(float(f"{value:.5g}"), value, rel_tol=1e-12) else f"{value:.12g}"
    return str(value)


def _measurement(case: Case, state: State) -> tuple[Measurement, str | None]:
    """With the tag of the summary that gave its time."""
    if state.is_skipped:
        # nvbench records an exception in a benchmark as a skip.
        failed = state.skip_reason.startswith("Unexpected error")
        return Measurement(case, "failed" if failed else "skipped", state.skip_reason or "skipped"), None
    values = {OLD_TAGS.get(tag, tag): _value(summary) for tag, summary in _by_name(state.summaries, "tag").items()}
    tag = next((each for each in TIMES if each in values), None)
    rounds = [values.pop(tag)] if tag else []
    counters = numbers({name.removeprefix("nv/"): value for name, value in values.items()})
    found = timed(replace(case, figure=tag), rounds, counters)
    if found.seconds:
        found.conversions = {each: values[each] / found.seconds for each in TIMES if is_time(values.get(each, 0))}
    return found, tag


def _value(summary: Json) -> float:
    fields = _by_name(summary.get("data") or summary.get("values"))
    value = fields.get("value", summary.get("value"))
    return as_float(value.get("value") if isinstance(value, dict) else None)
