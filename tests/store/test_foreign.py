import csv
import io
import json
import math
from functools import partial

import foreign_files
import pytest
from foreign_files import aggregate, entry, google, nvbench, pytest_benchmark, row, saved, state

from atomics.analysis.compare import compare
from atomics.errors import UserError
from atomics.model import Commit, Sample
from atomics.report.views.runs import print_run
from atomics.store.locate import LARGEST_FILE, load_run, read_file

ONE_OF_EACH = [google(row("µ")), pytest_benchmark(entry("µ")), nvbench(state(), name="µ")]


@pytest.fixture
def read(tmp_path):
    return partial(foreign_files.read, tmp_path)


@pytest.fixture
def shown(capsys):
    def show(run, format, **options):
        print_run(run, format, summary=False, **options)
        return capsys.readouterr().out

    return show


def times(run):
    return {each.case.id: each.seconds for each in run.measurements}


def statuses(run):
    return [each.status for each in run.measurements]


def test_units_are_converted_and_fractions_kept(read):
    run = read(google(row("a", 0.4), row("b", 2, "us"), row("c", 3, "ms"), row("d", 4, "s"), row("e", 5, "min")))
    assert times(run) == {"a": 0.4 / 1e9, "b": 2e-6, "c": 3e-3, "d": 4, "e": None}


def test_repetitions_are_rounds_of_one_process_even_when_interleaved(read):
    rows = [row(name, time, "s", run_type="iteration") for time in (1, 2, 9) for name in ("a", "a_mean")]
    run = read(google(*rows, aggregate("a", "mean", 4), aggregate("a", "stddev", 1), aggregate("family", "BigO", 1)))
    assert [each.samples for each in run.measurements] == [[Sample(0, [1, 2, 9])]] * 2


def test_aggregates_alone_give_the_median_or_else_the_mean(read):
    rows = [("a", "mean", 4), ("a", "median", 2), ("a", "cv", 0.1), ("b", "mean", 4), ("c", "stddev", 1)]
    run = read(google(*(aggregate(*each) for each in rows)))
    assert times(run) == {"a": 2e-9, "b": 4e-9, "c": None}
    assert "mean" in run.measurements[1].warnings[0]


def test_old_aggregates_are_known_by_their_company(read):
    rows = [row("a", 1), row("a", 3), *(row(f"a_{suffix}", 50) for suffix in ("mean", "median", "stddev", "max"))]
    run = read(google(*rows, row("b", 1), row("b_mean", 5), row("c_mean", 7), row("c_stddev", 1), row("a_BigO")))
    assert times(run) == pytest.approx({"a": 2e-9, "b": 1e-9, "b_mean": 5e-9, "c": 7e-9}, abs=0)


def test_errors_and_skips_are_never_faster(read):
    error, skip = {"error_occurred": True, "error_message": "no device"}, {"skipped": True, "skip_message": "no AVX"}
    new = read(google(row("a", 0, **error), row("b", 0, **skip), row("c"), row("c", 1, **error), row("d", skipped=3.0)))
    assert statuses(new) == ["failed", "skipped", "failed", "ok"]
    assert [each.reason for each in new.measurements[:2]] == ["no device", "no AVX"]
    comparison = compare(read(google(*map(row, "abcd"))), new)
    assert comparison.exit_code == 3
    assert "faster" not in {each.verdict for each in comparison.findings}


@pytest.mark.parametrize(
    "time", [0, -1, math.nan, math.inf, None, "soon", 1e308, 10**400, [1]], ids=lambda t: f"{t!s:.8}"
)
def test_what_is_no_time_makes_only_its_case_invalid(read, time):
    documents = google(row("a", time), row("b")), pytest_benchmark(entry("a", time), entry("b"))
    for document in (*documents, nvbench(state(time, N=1), state(N=2))):
        assert statuses(read(document)) == ["invalid", "ok"]


def test_two_benchmarks_of_one_name_stay_apart_with_a_warning(read):
    documents = google(row(family_index=0), row(family_index=1)), pytest_benchmark(entry(), entry())
    for document in (*documents, nvbench(state(), state())):
        first, second = read(document).measurements
        assert second.case.id.endswith("(2 of 2)") and "told apart" in first.warnings[0]


def test_a_google_name_gives_family_and_axes(read):
    (only,) = read(google(row("Copy<std::byte>/64/order:relaxed/16_32/iterations:9/real_time/threads:2"))).measurements
    assert only.case.family == "Copy"
    assert only.case.params == {"template": "std::byte", "arg1": 64, "order": "relaxed", "arg3": "16_32", "threads": 2}


def test_kokkos_context_gives_the_commit_and_only_stable_hardware(read):
    def context(host, device, cache):
        return {
            "date": "2025-03-04 10:00:00",
            "host_name": host,
            "mhz_per_cpu": 3000 + device,
            "load_avg": [device],
            "caches": [{"type": "Data", "level": 1, "size": cache, "num_sharing": 2}],
            "Kokkos": f"Cuda[ {device} ] Example GPU capability 9.0, Total Global Memory: 80 G",
            "Kokkos Version": "4.5.0",
            "GIT_COMMIT_HASH": "abc1234",
            "GIT_COMMIT_DATE": "2025-03-03T09:00:00-06:00",
            "GIT_CLEAN_STATUS": "DIRTY",
        }

    for run in (read(google(row(), **context(*each))) for each in (("one", 0, 32768), ("two", 3, 32000))):
        assert run.hardware == {"cores": "4", "caches": "L1 data 32 KiB", "gpu": "Example GPU"}
        assert run.environment == {"library_build_type": "release", "Kokkos Version": "4.5.0"}
        assert run.commit == Commit("abc1234", "2025-03-03T09:00:00-06:00", None, True)
        assert run.created == "2025-03-04T10:00:00"


def test_pytest_benchmark_old_and_new(read):
    old = read(pytest_benchmark(entry(), commit_info={"id": "unversioned"}, datetime="2016-01-02T03:04:05"))
    assert (old.commit, old.created, old.hardware) == (None, "2016-01-02T03:04:05+00:00", {"architecture": "x86_64"})
    entries = entry(params=None), entry("t[f]", params={"f": "<function f at 0x7f00>", "n": 2}, extra_info={"hits": 3})
    cpu = {"brand_raw": "Example CPU", "count": 8, "hz_actual": [1, 0]}
    new = read(pytest_benchmark(*entries, machine_info={"cpu": cpu}, commit_info={"id": "abc", "branch": "main"}))
    assert (new.commit, new.hardware) == (Commit("abc", None, "main"), {"cpu": "Example CPU", "cores": "8"})
    assert new.measurements[1].case.params == {"f": "<function f>", "n": 2}
    assert new.measurements[1].counters == {"hits": 3}
    assert [each.ratio for each in compare(old, new).findings] == [1, None]


@pytest.mark.parametrize(
    ("data", "rounds"), [([1, 2, 3], [1, 2, 3]), ([1, "..."], [2]), ([1, 1], [2]), ([0, 2, 3], [2]), (None, [2])]
)
def test_raw_data_count_only_if_they_bear_out_the_median(read, data, rounds):
    assert read(pytest_benchmark(entry(median=2, data=data))).measurements[0].samples == [Sample(0, rounds)]


def test_nvbench_states_match_by_axis_values_on_any_device(read):
    base = read(nvbench(state(N=1, T="I8"), state(N=32, T="I8")))
    new = read(nvbench(state(3e-3, device=1, T="I8", N=32), devices=("Unused GPU", "Example GPU")))
    comparison = compare(base, new)
    verdicts = {each.id: each.verdict for each in comparison.findings}
    assert verdicts == {"scan N=1 T=I8": "missing", "scan N=32 T=I8": "slower"}
    assert not comparison.hardware_differs
    assert new.commit is None


def test_nvbench_ids_tell_devices_and_close_values_apart(read):
    both = state(device=0), state(device=1)
    assert list(times(read(nvbench(*both, devices="AB")))) == ["scan Device=A", "scan Device=B"]
    assert list(times(read(nvbench(*both, devices="AA")))) == ["scan Device=0", "scan Device=1"]
    states = state(N=65536, name="Device=0 N=2^16"), state(X=0.1 + 0.2), state(X=0.3000001)
    assert list(times(read(nvbench(*states)))) == ["scan N=2^16", "scan X=0.3", "scan X=0.3000001"]


def test_nvbench_prefers_the_median_and_an_exception_is_a_failure(read):
    robust = {"nv/cold/time/gpu/mean": 9, "nv/cold/time/gpu/median": 2, "nv/cold/bw/item_rate": 7}
    on_cpu = state(device=None, summaries={"nv/cpu_only/time/cpu/mean": 3}, N=2)
    run = read(nvbench(state(summaries=robust, N=1), on_cpu, state(skip="no", N=3), state(skip="Unexpected error: x")))
    assert list(times(run).values()) == [2, 3, None, None]
    assert statuses(run)[2:] == ["skipped", "failed"]
    assert run.measurements[0].counters == {"cold/time/gpu/mean": 9, "cold/bw/item_rate": 7}


def test_nvbench_before_version_1(read):
    old = {
        "device": 0,
        "axis_values": {"N": {"type": "int64", "value": "4"}},
        "summaries": {"Average GPU Time (Cold)": {"value": {"type": "float64", "value": "0.5"}}},
    }
    assert times(read({"benchmarks": [{"name": "scan", "states": {"Device=0 N=4": old}}]})) == {"scan N=4": 0.5}


def test_a_folder_is_several_processes(tmp_path):
    for time in (1, 2, 6):
        saved(tmp_path / f"{time}.json", google(row("a", time, "s", hits=time), row("a", time, "s", hits=time)))
    (case,) = load_run(str(tmp_path), tmp_path).measurements
    assert case.samples == [Sample(process, [time, time]) for process, time in enumerate((1, 2, 6))]
    assert case.counters["hits"] == 2


def test_a_file_without_cases_never_passes(read):
    for empty in (google(), pytest_benchmark(), {**nvbench(), "benchmarks": None}):
        assert compare(read(empty), read(google(row()))).exit_code == 3


def test_counters_are_columns_and_the_output_is_strict(read, shown):
    counters = {"time": 5, "run": 6, "lost": math.nan, "rate": math.inf, **dict.fromkeys("wxyz", 1)}
    run = read(google(row() | counters, row("other")))
    assert "counter:time" in shown(run, "table")
    assert "shows the others: z, cpu_seconds" in shown(run, "table")
    assert "| case | status | time | z |" in shown(run, "md", counters=["z"])
    first, second = csv.DictReader(io.StringIO(shown(run, "csv")))
    assert (first["run"], first["counter:run"], second["counter:run"]) == (run.name, "6.0", "")
    assert not json.loads(shown(run, "json"))["cases"][0]["counters"].keys() & {"lost", "rate"}
    with pytest.raises(UserError, match=r"--counter 'nope'.*'z'"):
        shown(run, "table", counters=["nope"])


def test_names_from_every_field_stay_text(read, shown):
    name = "=[red]a|<b>\x1b[2J\ud800"
    run = read(google(row(name) | {name: 1}, row(f"x/{name}:{name}", error_occurred=True, error_message=name)))
    assert shown(run, "table").count(r"=[red]a|<b>\x1b[2J\ud800") == 7
    assert "<b>" not in shown(run, "md")
    cells = [cell for line in csv.reader(io.StringIO(shown(run, "csv"))) for cell in line if "red" in cell]
    assert {cell.partition("=")[0] for cell in cells} == {"'", "x/", "counter:"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("document", ONE_OF_EACH)
def test_a_windows_shell_changes_nothing(tmp_path, read, document, encoding):
    clean = read(document)
    (tmp_path / "result.json").write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    assert read_file(tmp_path / "result.json") == clean
    assert list(times(clean)) == ["µ"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(google(row()))[:-9], "cut off"),
        (json.dumps(google(row(rate=math.inf))).replace("Infinity", "inf"), "not JSON"),
        ("name,real_time\na,1\n", "not JSON"),
        ('{"results": []}', "not a run"),
        ('{"context": {"build": {}}, "benchmarks": [{"name": "a", "metrics": {}}]}', "not a run"),
        ('{"benchmarks": ' * 100_000, "nested"),
        (json.dumps(google(row(), json_schema_version=2)), "upgrade"),
        (json.dumps(nvbench(major=2)), "upgrade"),
        (json.dumps(google(row(), {"real_time": 1})), "benchmark 2 has no name"),
        (json.dumps(pytest_benchmark(entry(), 7)), r"damaged pytest-benchmark.*\[1\]"),
        (json.dumps(nvbench({"summaries": [{"tag": "a", "data": 7}]})), "damaged nvbench"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_file_gets_one_line_naming_it(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(UserError, match=rf"^\S*bad\.json: .*{cause}.*$"):
        read_file(tmp_path / "bad.json")


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    with pytest.raises(UserError, match=r"huge\.json: larger than the limit of 256 MiB"):
        read_file(tmp_path / "huge.json")


def test_numbers_that_another_program_rewrote_read_the_same(read):
    assert read(google(row(time="10", hits="2.5", label="7"), num_cpus=4.0)) == read(google(row(hits=2.5)))
    assert read(nvbench(state(device=0.0))) == read(nvbench(state(device="0"))) == read(nvbench(state()))
