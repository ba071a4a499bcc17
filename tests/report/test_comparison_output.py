import csv
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from builders import run_of, timed, untimed
from markdown_it import MarkdownIt

from atomics.analysis.compare import compare
from atomics.errors import UserError
from atomics.model import Case, Code, Commit, Finding, Measurement
from atomics.report.formats.junit import write_junit
from atomics.report.views.comparisons import print_comparison
from atomics.report.views.runs import print_run

HOSTILE = "=a|b <img src=x> `c` *d* [e](f) </details> @team #12 \x1b[31m\x00\ud800"


@pytest.fixture
def printed(capsys):
    def output(comparison, format, **flags):
        print_comparison(comparison, format, **flags)
        return capsys.readouterr().out

    return output


def having(*findings, **fields):
    runs = [run_of(timed(), name=name, commit=Commit(name * 7, dirty=name == "b")) for name in "ab"]
    return replace(compare(*runs), findings=list(findings), **fields)


def finding(name, verdict, why="a reason"):
    if verdict in ("slower", "faster", "same", "inconclusive"):
        return Finding(name, verdict, 2.0, 1.9, 2.1, 1e-8, 2e-8, evidence=[why])
    return Finding(name, verdict, evidence=[why])


def audits(*pairs):
    def cell(number, mechanism):
        return replace(untimed(f"cell{number}", "ok"), code=Code("sass", mechanism, f"{mechanism.upper()} R{number}"))

    return compare(*(run_of(*(cell(n, pair[side]) for n, pair in enumerate(pairs))) for side in (0, 1)))


def html(text):
    return MarkdownIt("commonmark").enable("table").render(text)


@pytest.mark.parametrize("format", ["table", "md"])
def test_cases_that_were_not_judged_are_named_or_counted_and_notes_follow_the_conclusion(printed, format):
    verdicts = ("added", "missing", "broken", "incomparable")
    findings = [finding(f"{verdict}{n}x", verdict) for verdict in verdicts for n in range(40)]
    text = printed(having(*findings, notes=["the machine drifted"]), format)
    assert all((each.id in text) == (each.verdict in ("missing", "broken")) for each in findings)
    assert text.count("40 cases: a reason") == 2
    assert all(each.id in printed(having(*findings), format, everything=True) for each in findings[::13])
    assert "the machine drifted" in text.splitlines()[3 if format == "table" else 4]


def test_an_audit_has_no_time_columns_and_each_diff_is_printed_once(printed):
    comparison = audits(("cas", "lock"), ("native", "cas"), ("native", "cas"), ("cas", "cas"))
    assert "ratio" not in printed(comparison, "table")
    assert "@@" not in printed(comparison, "table")
    assert printed(comparison, "table", diff=True).count("-NATIVE") == 1
    assert html(printed(comparison, "md", diff=True)).count('class="language-diff"') == 2
    diffs = json.loads(printed(comparison, "json", diff=True))["diffs"]
    assert [each["cases"] for each in diffs] == [["cell1", "cell2"], ["cell0"]]
    assert diffs[0]["diff"].endswith("-NATIVE R1\n+CAS R1")


@pytest.mark.parametrize(("name", "own_reason"), [("c", False), ("c", True), ("<語>" * 300, False)])
def test_a_comment_fits_and_keeps_every_section(printed, name, own_reason):
    verdicts = ("slower", "faster", "same", "inconclusive", "added", "missing", "incomparable")
    count = 1500 if name == "c" else 50
    findings = [finding(f"{n}{name}", each, f"why {n * own_reason}") for each in verdicts for n in range(count)]
    text = printed(having(*findings, finding("the-broken-one", "broken")), "md", everything=True)
    assert 40_000 < len(text.encode()) < 65_536
    assert text.startswith(f"**Slower: {count:,} slower")
    assert "the-broken-one" in text
    assert all(f"{verdict.capitalize()}: {count:,} cases" in text for verdict in verdicts)
    assert text.count("<details>") == text.count("</details>") > 0
    assert f"| 0{name[0].replace('<', '')}" in text.partition("<details>")[0]


def test_a_comment_counts_what_it_leaves_out(printed):
    text = printed(having(*(finding(f"case{n}", "slower") for n in range(3000))), "md")
    assert f" {3000 - text.count('| 2.00x |'):,} more lines do not fit" in text


def test_a_cut_diff_closes_its_fence(printed):
    sides = [replace(timed(), code=Code("sass", None, "\n".join(f"{op} {n}" for n in range(9000)))) for op in "AB"]
    text = printed(compare(*map(run_of, sides)), "md", diff=True)
    assert len(text) < 65_536
    assert "</code></pre>\n</details>" in html(text)


def test_names_stay_text_in_markdown(printed):
    findings = finding(HOSTILE, "slower", HOSTILE), finding("1. x", "missing"), finding("---", "missing")
    page = html(printed(having(*findings), "md"))
    assert not any(
        markup in page for markup in ("<img", "<a ", "<em", "<code", "</details", "<ol", "<hr", "@team", "#12")
    )
    assert page.count("<td") == 5
    assert "<li>1. x</li>" in page


def test_each_csv_row_names_its_runs_commits_and_unit(printed):
    text = printed(having(finding(HOSTILE, "slower"), finding("gone", "missing")), "csv")
    first, second = csv.DictReader(io.StringIO(text))
    shared = {"base_run": "a", "new_run": "b", "base_commit": "a" * 7, "new_commit": "bbbbbbb-dirty", "unit": "s"}
    assert shared.items() < first.items()
    assert shared.items() < second.items()
    assert (first["id"][:3], first["ratio"], second["ratio"]) == ("'=a", "2.0", "")


@pytest.mark.parametrize("strict", [False, True])
def test_junit_outcomes(tmp_path, strict):
    expected = {"slower": "failure", "same": "system-out", "faster": "system-out", "broken": "error"}
    expected |= {"missing": "error", "added": "skipped", "incomparable": "skipped"}
    expected |= {"inconclusive": "error" if strict else "skipped"}
    findings = [*(finding(verdict, verdict) for verdict in expected), finding(HOSTILE, "same", HOSTILE)]
    write_junit(having(*findings, lost_native=[HOSTILE], fail_on_inconclusive=strict), tmp_path / "new/j.xml")
    (suite,) = ElementTree.parse(tmp_path / "new/j.xml").getroot()
    tests = suite.findall("testcase")
    assert [test[0].tag for test in tests] == [*expected.values(), "failure"]
    assert [int(suite.get(total)) for total in ("tests", "failures", "errors", "skipped")] == [
        9,
        2,
        2 + strict,
        3 - strict,
    ]
    assert "ratio 2.00x" in tests[0][0].get("message")


def test_junit_of_nothing_is_an_error(tmp_path):
    write_junit(compare(run_of(), run_of()), tmp_path / "j.xml")
    root = ElementTree.parse(tmp_path / "j.xml").getroot()
    assert (root.get("errors"), root.get("skipped")) == ("1", None)


@pytest.mark.parametrize(
    ("path", "cause"), [(".", "cannot write"), ("a/j.xml", "not a folder"), ("a", "never overwritten")]
)
def test_junit_refuses_a_path_that_it_cannot_or_must_not_write(tmp_path, monkeypatch, path, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text("a run")
    with pytest.raises(UserError, match=cause):
        write_junit(having(), tmp_path / path)
    assert (tmp_path / "a").read_text() == "a run"


def audit_of(**mechanisms):
    def cell(ctype, mechanism):
        params = {"op": "fetch_add", "ctype": ctype, "arch": "x86_64", "order": "relaxed", "hardware_has_it": True}
        found = Measurement(Case(f"audit[{ctype}]", "audit", params), code=Code("x86_64", mechanism, mechanism))
        return replace(found, warnings=["`int` is native here"] * (mechanism == "cas"))

    return run_of(*(cell(*pair) for pair in mechanisms.items()))


def test_compared_audits_are_a_grid_of_changed_cells_with_remedies(printed):
    comparison = compare(
        audit_of(int="native", long="native", double="cas"), audit_of(int="native", long="cas", double="plain")
    )
    text = printed(comparison, "table")
    assert comparison.exit_code == 1 and text.startswith("Atomicity was lost")
    assert "fetch_add native > CAS! cas > plain" in " ".join(text.split())
    assert "remedy for long (fetch_add): `int` is native here" in text and "audit[" not in text


def test_an_audit_that_cannot_be_read_says_so_and_does_not_pass(printed, capsys):
    base, new = audit_of(int="native", long="native"), audit_of(int="native", long="unknown")
    print_run(new, "table", summary=True)
    assert "1 could not be read" in capsys.readouterr().out.splitlines()[0]
    assert printed(compare(base, new), "table").startswith("Cannot vouch")


def test_audits_in_which_every_cell_became_atomic_were_compared(printed):
    comparison = compare(audit_of(int="plain"), audit_of(int="native"))
    assert comparison.exit_code == 0 and "atomic now, which costs time" in printed(comparison, "table")


def test_a_baseline_that_an_earlier_release_misread_is_no_regression():
    def audit(mechanism, listing):
        run = audit_of(int=mechanism)
        run.measurements[0].code = Code("x86_64", mechanism, listing)
        return run

    spin = ".L1:\nlock btsl $0, (%rdi)\njc .L1"
    assert compare(audit("native", spin), audit("lock", spin)).exit_code == 0
    assert compare(audit("native", "lock addl %eax, (%rdi)"), audit("lock", spin)).exit_code == 1
