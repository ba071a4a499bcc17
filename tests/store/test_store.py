import json
import math
import subprocess
import sys
from dataclasses import replace

import pytest
from builders import atomic, default_run, run_of, samples, timed, untimed, written

from atomics.errors import UserError
from atomics.model import Code, Sample
from atomics.store.format import annotate, from_document, to_document
from atomics.store.locate import load_run


def through_json(document):
    return from_document(json.loads(json.dumps(document, allow_nan=False)))


def test_round_trip_loses_nothing():
    run = default_run()
    odd = timed('odd "µ" [name]', mechanism="unknown", version=3)
    odd.samples = [Sample(2, [1e-9, 2e-9], 0.25, True), Sample(5, [3e-9], distance=4e-8, steps=2.5)]
    odd.counters, odd.warnings, odd.controls = {"retries": 1.5}, ["noisy"], ["cpu"]
    failed = replace(timed("failed"), status="failed", reason="lost updates")
    run.measurements[3:3] = [odd, failed, untimed("audit", "ok", mechanism="cas"), untimed("bad", "invalid")]
    run = replace(run, label="mine", partial=True)
    assert through_json(to_document(run)) == run


def test_stats_hold_the_process_medians_and_a_failed_case_has_none():
    good = timed("good")
    (entry,) = to_document(run_of(good, replace(timed("bad"), status="failed")))["benchmarks"]
    assert entry["stats"]["data"] == [sample.seconds for sample in good.samples]
    assert entry["stats"]["median"] == pytest.approx(good.seconds, rel=1e-4)


def test_pytest_benchmark_compares_our_files(tmp_path):
    files = [written(tmp_path / f"000{n}_run.json", run_of(atomic(seconds=n * 1e-8), untimed())) for n in (1, 2)]
    command = [sys.executable, "-m", "pytest_benchmark", "compare", "--group-by=param:dtype", *files]
    reply = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert reply.stdout.count(atomic().case.id) == 2
    assert "dtype=int32" in reply.stdout


def test_a_large_run_is_small_and_holds_each_listing_once():
    cases = [atomic(threads=threads) for threads in range(1, 401)]
    for index, case in enumerate(cases):
        case.code = Code("sass", "native", f"{index % 60:04} ATOMG\n" * 273)
    document = to_document(run_of(*cases))
    assert len(document["atomics"]["listings"]) == 60
    assert len(json.dumps(document, separators=(",", ":"))) < 850_000


@pytest.mark.parametrize("rounds", [[math.nan], [math.inf], [0.0], [-1.0], []])
def test_what_is_no_time_makes_the_case_invalid(rounds):
    written_badly = through_json(to_document(run_of(replace(timed(), samples=[Sample(0, rounds)]))))
    document = to_document(run_of(timed()))
    document["benchmarks"][0]["extra_info"]["atomics"]["samples"]["rounds"][0] = rounds
    for run in (written_badly, from_document(document)):
        assert [(each.status, each.seconds) for each in run.measurements] == [("invalid", None)]


def test_annotating_keeps_their_stats_and_drops_the_timing_of_a_failure():
    def entry(name):
        return {"fullname": name, "params": {"x": [1]}, "extra_info": {"note": 1}, "stats": {"median": 2e-6}}

    document = {"benchmarks": [entry("good"), entry("wrong"), entry("theirs")]}
    run = run_of(timed("good", processes=1), untimed("wrong", "failed"), untimed("skipped"))
    annotate(document, run)
    assert [each["fullname"] for each in document["benchmarks"]] == ["good", "theirs"]
    assert document["benchmarks"][0]["stats"] == {"median": 2e-6}
    assert document["benchmarks"][0]["extra_info"]["note"] == 1
    *ours, theirs = through_json(document).measurements
    assert ours == run.measurements
    assert (theirs.case.id, theirs.seconds, theirs.verified) == ("theirs", 2e-6, False)


GOOD = json.dumps(to_document(run_of(timed("a", mechanism="cas"), timed("b"))))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (GOOD[:200], "cut off"),
        ("[1]", "not a run"),
        ("[" * 100_000, "nested"),
        (GOOD.replace('"format_version": 1', '"format_version": 99'), "upgrade"),
        (GOOD.replace('"partial": false', '"partial": "no"'), "partial"),
        (GOOD.replace('"processes": [0, ', '"processes": ['), "one item a process"),
        (GOOD.replace('"listing": "', '"listing": "x'), "listing of 'a'"),
        (GOOD.replace('"fullname": "b"', '"fullname": "a"'), "2 times"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_file_gets_one_line_naming_it(tmp_path, content, cause):
    path = tmp_path / "bad.json"
    path.write_text(content)
    with pytest.raises(UserError, match=rf"^\S*bad\.json: .*{cause}.*$"):
        load_run(str(path), tmp_path)


def test_runs_are_found_by_file_number_label_and_latest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = tmp_path / "results"
    for name in ("0001_old", "0002_docs", "9999_old", "10000_last"):
        written(results / f"{name}.json", run_of(timed(name)))
    written(tmp_path / "docs" / "x.json", run_of(timed("folder")))
    expected = {
        "1": "0001_old",
        "0002": "0002_docs",
        "old": "9999_old",
        "latest": "10000_last",
        "results/0001_old.json": "0001_old",
        "docs": "0002_docs",
        "./docs": "folder",
    }
    assert {name: load_run(name, results).measurements[0].case.id for name in expected} == expected
    for unknown in ("3", "new", "no/such.json", "x" * 300):
        with pytest.raises(UserError, match=unknown):
            load_run(unknown, results)


def test_a_folder_is_one_run_and_a_failure_in_any_file_counts(tmp_path):
    first = [timed("a", processes=1), timed("b"), timed("c")]
    second = [replace(timed("a"), samples=samples(2e-8)), untimed("b", "failed"), timed("c", version=2)]
    written(tmp_path / "1.json", run_of(*first))
    written(tmp_path / "2.json", run_of(*second))
    run = load_run(str(tmp_path), tmp_path / "results")
    a, b, c = run.measurements
    assert [(each.process, each.seconds) for each in a.samples] == [(0, first[0].seconds), (1, second[0].seconds)]
    assert (b.status, c.status) == ("failed", "invalid")
    written(tmp_path / "3.json", run_of(timed("a"), hardware={"cpu": "Other"}))
    mixed = load_run(str(tmp_path), tmp_path / "results")
    assert mixed.hardware["cpu"] == "Example CPU 9000 / Other"
    assert [each.case.id for each in mixed.measurements[:2]] == ["a [cpu Example CPU 9000]", "a [cpu Other]"]
