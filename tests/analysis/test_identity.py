"""Cases, repeats and series are joined only where all that the files record agrees."""

import json

import pytest

from atomics.analysis.compare import compare
from atomics.analysis.history import history
from atomics.store.foreign import from_foreign
from atomics.store.locate import load_run


def pytest_file(cases, python="3.12.1", day=1, timer="perf_counter", branch="main"):
    entries = [
        {"fullname": name, "params": params, "options": {"timer": timer}, "stats": {"median": seconds}}
        for name, params, seconds in cases
    ]
    commit = {"id": f"{day:040}", "time": f"2026-03-{day:02}T00:00:00+00:00", "branch": branch}
    return {"machine_info": {"python_version": python}, "commit_info": commit, "benchmarks": entries}


def google_file(rows, **context):
    return {"context": {"num_cpus": 8, **context}, "benchmarks": [{"time_unit": "s", **row} for row in rows]}


def nvbench_file(*states):
    def state(times):
        tagged = [{"tag": f"nv/{tag}", "data": [{"name": "value", "value": str(t)}]} for tag, t in times.items()]
        return {"name": "Device=0", "summaries": tagged}

    return {"benchmarks": [{"name": "base", "states": [state(times)]} for times in states]}


def compared(base, new):
    return compare(from_foreign(base, "base"), from_foreign(new, "new"))


def verdicts(comparison):
    return {each.id: (each.verdict, each.ratio and round(each.ratio, 2)) for each in comparison.findings}


def folder_of(path, files):
    path.mkdir()
    for name, document in files.items():
        (path / f"{name}.json").write_text(json.dumps(document))
    return load_run(str(path), path)


def test_cases_are_matched_by_their_parameters_when_ids_move():
    base = pytest_file([("t[n0]", {"n": [64]}, 1.0), ("t[n1]", {"n": [512]}, 60.0), ("t[n2]", {"n": [9]}, 1.0)])
    new = pytest_file([("t[n0]", {"n": [8]}, 0.1), ("t[n1]", {"n": [64]}, 10.0), ("t[n2]", {"n": [512]}, 60.0)])
    assert verdicts(compared(base, new)) == {
        "t[n0]": ("added", None),
        "t[n1]": ("slower", 10),
        "t[n2]": ("same", 1),
        "t[n2] (n=[9])": ("missing", None),
    }


NAMESAKES = {
    "google": lambda times: google_file(
        [{"name": "a", "family_index": n, "real_time": t} for n, t in enumerate(times)]
    ),
    "google 1.5": lambda times: google_file([{"name": "a", "repetition_index": 0, "real_time": t} for t in times]),
    "old google": lambda times: google_file([{"name": "a", "real_time": t} for t in times]),
    "pytest": lambda times: pytest_file([("a", None, t) for t in times]),
    "nvbench": lambda times: nvbench_file(*({"cold/time/gpu/mean": t} for t in times)),
}


@pytest.mark.parametrize("write", NAMESAKES.values(), ids=NAMESAKES)
def test_namesakes_are_cases_of_their_own_in_every_reader(write):
    found = compared(write([1, 5, 900]), write([10, 5, 900]))
    assert list(verdicts(found).values()) == [("slower", 10), ("same", 1), ("same", 1)]
    assert compared(write([1, 5]), write([0.1, 1, 5])).exit_code == 3


def test_files_of_different_programs_are_no_repeats(tmp_path):
    def side(name, sort):
        times = {"reduce": 1.0, "scan": 1.1, "sort": sort}
        return folder_of(tmp_path / name, {n: nvbench_file({"cold/time/gpu/mean": t}) for n, t in times.items()})

    found = compare(side("base", 1.0), side("new", 10.0))
    assert [each.id for each in found.findings if each.verdict == "slower"] == ["base [file sort]"]


@pytest.mark.parametrize("fact", ["executable", "compiler"])
def test_a_recorded_fact_parts_the_files_of_a_folder(tmp_path, fact):
    def side(name, slowdown):
        rows = [[{"name": "a", "real_time": (1 + n / 1000) * (slowdown if n % 2 else 1)}] for n in range(8)]
        return folder_of(tmp_path / name, {n: google_file(rows[n], **{fact: "xy"[n % 2]}) for n in range(8)})

    found = compare(side("base", 1), side("new", 1.4))
    assert list(verdicts(found).values()) == [("same", 1), ("slower", 1.4)]


def test_repeats_are_joined_whatever_their_files_are_called(tmp_path):
    files = {name: nvbench_file({"cold/time/gpu/mean": t}) for name, t in {"first": 1, "second": 1.2}.items()}
    assert [len(each.samples) for each in folder_of(tmp_path / "runs", files).measurements] == [2]


def test_threads_are_compared_in_one_meaning_across_google_benchmarks_change():
    def file(seconds, **version):
        return google_file([{"name": "a/threads:8", "threads": 8, "real_time": seconds}], **version)

    assert compared(file(5, library_version="v1.8.5"), file(40, library_version="v1.9.0")).findings[0].ratio == 1
    assert compared(file(400, library_version="v1.9.1"), file(500)).findings[0].ratio == pytest.approx(10)
    assert compared(file(5, library_version="v0.0.0"), file(40, library_version="v1.9.0")).exit_code == 3


def test_two_clocks_are_not_compared():
    (finding,) = compared(*(pytest_file([("a", None, 1)], timer=t) for t in ("time", "process_time"))).findings
    assert finding.verdict == "incomparable" and "the figure changed" in finding.evidence[0]


def test_nvbench_is_compared_on_a_summary_that_both_files_hold():
    base, new = {"cold/time/gpu/mean": 2}, {"cold/time/gpu/mean": 2, "cold/time/gpu/median": 1}
    assert compared(nvbench_file(base), nvbench_file(new)).findings[0].verdict == "same"


def test_a_batch_time_that_moved_is_mentioned():
    base, new = (nvbench_file({"cold/time/gpu/mean": 1, "batch/time/gpu/mean": t}) for t in (0.2, 0.6))
    assert compared(base, new).findings[0].moved == ["the batch time, in seconds, went from 0.2 to 0.6"]


def runs_of(lines):
    documents = [pytest_file([("a", None, t * (1 + day % 3 / 500))], day=day, **facts) for day, t, facts in lines]
    return [from_foreign(document, f"{number}.json") for number, document in enumerate(documents)]


@pytest.mark.parametrize(("fact", "values"), [("python", ["3.9.1", "3.12.1"]), ("branch", ["main", "stable"])])
def test_lines_that_go_on_side_by_side_are_series_of_their_own(fact, values):
    lines = [(day, (1 + n) * (1.8 if day > 4 else 1), {fact: values[n]}) for day in range(1, 9) for n in (0, 1)]
    found = history(runs_of(lines))
    assert [series.id for series in found.series] == [f"a [{fact} {value}]" for value in values]
    assert [[round(step.ratio, 1) for step in series.steps] for series in found.series] == [[1.8], [1.8]]


def test_an_upgrade_within_a_line_is_a_step_and_no_new_line():
    old = [(day, 1 if day < 5 else 2, {"python": "3.9.1" if day < 5 else "3.9.2"}) for day in range(1, 9)]
    found = history(runs_of([*old, *((day, 5, {"python": "3.12.1"}) for day in range(1, 9))]))
    assert [len(series.steps) for series in found.series] == [1, 0]
    assert "python 3.9.1 -> 3.9.2" in found.series[0].steps[0].evidence[0]
    assert len(history(runs_of(old)).series) == 1


def test_pytest_benchmarks_own_folder_is_a_history(atomics, tmp_path):
    (tmp_path / ".benchmarks").mkdir()
    folder_of(tmp_path / ".benchmarks/Linux-CPython", {n: pytest_file([("a", None, 1)], day=n) for n in (1, 2, 3)})
    assert len(atomics("history", ".benchmarks", "--format=json").json()["series"][0]["points"]) == 3


@pytest.mark.parametrize("text", ["mylib 2.1: hello\n%s", "[INFO] start\n%s", "%s\ndone\n"])
def test_output_around_the_json_names_the_remedy(atomics, tmp_path, text):
    (tmp_path / "a.json").write_text(text % json.dumps(google_file([])))
    assert atomics("show", "a.json").is_refusal("a.json", "--benchmark_out")
