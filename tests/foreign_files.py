"""Made-up documents in other tools' formats."""

import json

from atomics.store.locate import read_file


def google(*rows, **context):
    return {"context": {"num_cpus": 4, "library_build_type": "release", **context}, "benchmarks": list(rows)}


def row(name="copy", time=10.0, unit="ns", **fields):
    return {"name": name, "iterations": 100, "real_time": time, "cpu_time": time, "time_unit": unit, **fields}


def aggregate(name, statistic, time):
    return row(f"{name}_{statistic}", time, run_name=name, run_type="aggregate", aggregate_name=statistic)


def pytest_benchmark(*entries, **fields):
    return {"machine_info": {"node": "a-host", "machine": "x86_64"}, "benchmarks": list(entries), **fields}


def entry(name="t.py::test_add", median=1e-6, data=None, **fields):
    return {"fullname": name, "stats": {"median": median, **({"data": data} if data else {})}, **fields}


def nvbench(*states, name="scan", devices=("Example GPU",), major=1):
    return {
        "meta": {"version": {"json": {"major": major}, "nvbench": {"string": "0.1.0", "git_sha": "abc"}}},
        "devices": [{"id": number, "name": device} for number, device in enumerate(devices)],
        "benchmarks": [{"name": name, "states": list(states)}],
    }


def state(seconds=1e-3, device=0, summaries=None, skip=None, name="", **axes):
    types = {int: "int64", float: "float64", str: "string"}
    values = [{"name": axis, "type": types[type(value)], "value": str(value)} for axis, value in axes.items()]
    found = [
        {"tag": tag, "data": [{"name": "value", "type": "float64", "value": str(value)}]}
        for tag, value in (summaries or {"nv/cold/time/gpu/mean": seconds}).items()
    ]
    outcome = {"summaries": None, "is_skipped": True, "skip_reason": skip} if skip else {"summaries": found}
    return {"name": name, "device": device, "axis_values": values or None, **outcome}


def saved(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def read(folder, document):
    return read_file(saved(folder / "result.json", document))
