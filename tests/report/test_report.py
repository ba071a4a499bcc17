import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest
from builders import (
    NO_NATIVE,
    STRATEGIES,
    allocation,
    atomic,
    default_run,
    run_atomics,
    run_of,
    timed,
    untimed,
    written,
)

from atomics.families.atomic.remedies import remedies_table
from atomics.model import Code
from atomics.report.units import duration, factor, size
from atomics.report.views.runs import print_code, print_plan, print_run
from atomics.store.locate import read_file


@pytest.fixture
def shown(capsys):
    def show(run, format="table", summary=True):
        print_run(run, format, summary=summary)
        return capsys.readouterr().out

    return show


def rows_starting(text, start):
    return [" ".join(line.split()) for line in text.splitlines() if line.startswith(start)]


def test_numbers_read_well():
    assert [duration(s) for s in (9.999e-7, 1.5e-11, 0.25, 1234.0)] == ["1.00 µs", "15.0 ps", "250 ms", "1,230 s"]
    assert [factor(ratio) for ratio in (1.0, 99.99, 2345.6)] == ["1.00x", "100x", "2,346x"]
    assert [size(count) for count in (256, 40_000, 2**25, 1025)] == ["256 B", "40 kB", "32 MiB", "1,025 B"]


def test_strategies_stand_side_by_side_with_their_ratio_to_native(shown):
    cases = [atomic(strategy=name, dtype=dtype) for dtype in ("float64", "complex128") for name in ("native", "lock")]
    text = shown(run_of(*cases))
    native, lock = cases[0].seconds, cases[1].seconds
    assert rows_starting(text, "float64") == [
        f"float64 2 1 (cas) {duration(native)} {duration(lock)} {factor(lock / native)}"
    ]
    assert rows_starting(text, "complex128") == [f"complex128 2 1 n/a {duration(cases[3].seconds)} -"]
    assert f"no ratio: {NO_NATIVE}" in text


def test_the_summary_of_a_real_gpu_run_shows_full_contention_and_no_nearly_empty_columns(shown):
    text = shown(read_file(Path(__file__).parents[2] / "results/reference/h200.json"))
    assert any(row.startswith("int32 4,096 1 ") for row in rows_starting(text, "int"))
    assert "Managed and pinned allocation (cuda)" in text
    assert rows_starting(text, "with") == ["with size sync async vs sync async max vs sync pool vs sync"]


def test_new_strategies_and_axes_come_from_the_data(shown):
    text = shown(run_of(atomic(), atomic(strategy="combined"), atomic(order="seq_cst")))
    assert rows_starting(text, "dtype") == ["dtype threads slots order native combined vs native"]
    assert len(rows_starting(text, "int32")) == 2


def test_the_default_run_ends_in_a_few_dozen_narrow_lines(shown):
    text = shown(default_run())
    assert len(text.splitlines()) < 65
    assert max(map(len, text.splitlines())) <= 100
    assert len(rows_starting(text, "complex128")) == 2
    assert "vs sync" in text


def test_a_small_selection_is_shown_whole(shown):
    atomics = [atomic(strategy=name, threads=threads) for name in STRATEGIES for threads in range(1, 15)]
    text = shown(run_of(*atomics, allocation(), allocation("async"), timed("mine")))
    assert (len(rows_starting(text, "int32")), len(rows_starting(text, "256 B"))) == (14, 1)
    assert rows_starting(text, "mine")


def test_failures_are_named_and_skips_share_a_line(shown, capsys):
    skips = [untimed(f"gpu{n}", reason="no GPU") for n in range(50)]
    cases = [replace(timed("loud"), warnings=["busy machine"]), untimed("bad", "failed", "lost updates"), *skips]
    text = shown(run_of(*cases, partial=True))
    assert text.index("partial") < text.index("bad: lost updates") < text.index("loud: busy") < text.index("50 cases")
    print_plan([untimed("planned", "ok"), *skips], "table")
    assert capsys.readouterr().out == "1 case would run\n  planned\n\nSkipped\n  50 cases: no GPU\n"


def test_json_and_csv_hold_every_case(shown):
    run = default_run()
    expected = [(each.case.id, each.status, each.seconds) for each in run.measurements]
    assert [(c["id"], c["status"], c["seconds"]) for c in json.loads(shown(run, "json"))["cases"]] == expected
    rows = csv.DictReader(io.StringIO(shown(run, "csv")))
    assert [(r["id"], r["status"], float(r["seconds"]) if r["seconds"] else None) for r in rows] == expected


def test_names_stay_text_and_whole(shown):
    name = "=[red]a|b[/x]<b>:smile:" + "long" * 100
    run = run_of(timed(name), timed("escape\x1b[2J"))
    table = shown(run, summary=False)
    assert name in table
    assert "\x1b" not in table
    assert r"| =\[red\]a\|b\[/x\]\<b\>" in shown(run, "md", summary=False)
    assert f"\n'{name}," in shown(run, "csv")


def test_code_is_listed_once_and_cannot_close_its_fence(capsys):
    code = Code("sass", "native", "RED.E.ADD\n```")
    print_code(run_of(replace(timed("one"), code=code), replace(timed("two"), code=code)), "md")
    assert capsys.readouterr().out == "**sass, native**\n\n- one\n- two\n\n````\nRED.E.ADD\n```\n````\n"


def test_help_shows_an_argument_by_its_metavar_alone(tmp_path):
    text = run_atomics("report", "--help", cwd=tmp_path).stdout
    assert "Usage: atomics report [OPTIONS] RUN...\n" in text and "\n  RUN...  A file" in text and "--out FILE" in text


@pytest.mark.parametrize("arguments", [["--help"], ["show", "latest"], ["show", "1", "--summary"]])
def test_help_and_show_import_nothing_heavy(tmp_path, arguments):
    written(tmp_path / "results" / "0001_run.json", run_of(atomic()))
    reply = run_atomics(*arguments, cwd=tmp_path, python_flags=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in reply.stderr.splitlines()}
    assert reply.returncode == 0
    assert "typer" in imported
    assert not imported & {"numba", "cupy", "matplotlib", "pandas", "scipy", "pytest"}


def test_the_fastest_strategy_and_the_share_of_the_limit_are_named():
    times = {(1, "native"): 1e-9, (1, "privatized"): 2e-12, (2**20, "native"): 1e-11, (2**20, "privatized"): 1.02e-11}
    cases = [atomic("cuda", strategy, slots=slots, seconds=seconds) for (slots, strategy), seconds in times.items()]
    for case in cases:
        case.counters["limit_seconds"] = case.seconds / 2
    table = remedies_table(cases)
    assert [row[-1] for row in table.rows] == ["privatized", "native, privatized"]
    assert table.rows[0][-2].endswith(" 50%")
