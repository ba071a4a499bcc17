import json
import math
from dataclasses import replace

import pytest
from builders import HARDWARE, run_atomics, run_of, timed, untimed, written
from scipy import stats

from atomics.analysis.compare import compare
from atomics.analysis.statistics import estimate_ratio
from atomics.report.comparisons import print_comparison


def disturbed(measurement):
    return replace(measurement, samples=[replace(sample, disturbed=True) for sample in measurement.samples])


@pytest.mark.parametrize(
    ("base", "new", "verdict", "exit_code"),
    [
        (timed(), timed(seconds=1.02e-8), "same", 0),
        (timed(), timed(seconds=1.2e-8), "slower", 1),
        (timed(), timed(seconds=0.8e-8), "faster", 0),
        (timed(), timed(noise=0.3), "inconclusive", 0),
        (timed(), disturbed(timed(seconds=9e-8)), "inconclusive", 0),
        (timed(), timed(seconds=9e-8, version=2), "incomparable", 0),
        (timed(), untimed(status="failed"), "broken", 3),
        (untimed(status="invalid"), timed(), "broken", 3),
        (None, untimed(status="failed"), "broken", 3),
        (timed(), None, "missing", 3),
        (timed(), untimed(), "missing", 3),
        (timed(), untimed(status="ok"), "missing", 3),
        (None, timed(), "added", 0),
        (untimed(), timed(), "added", 0),
        (untimed(), untimed(), "incomparable", 0),
        (untimed(), None, "incomparable", 0),
        (timed(processes=1), timed(seconds=1.2e-8, processes=1), "same", 0),
        (timed(processes=1), timed(seconds=2e-8, processes=1), "slower", 1),
        (timed(mechanism="native"), timed(mechanism="cas"), "same", 1),
        (timed(mechanism="native"), timed(mechanism="unknown"), "same", 0),
        (untimed(status="ok", mechanism="native"), untimed(status="ok", mechanism="cas"), "slower", 1),
        (untimed(status="ok", mechanism="cas"), untimed(status="ok", mechanism="native"), "faster", 0),
        (untimed(status="ok", mechanism="unknown"), untimed(status="ok", mechanism="unknown"), "incomparable", 0),
    ],
)
def test_verdict_and_exit_code(capsys, base, new, verdict, exit_code):
    comparison = compare(*(run_of(timed("steady"), *filter(None, [side])) for side in (base, new)))
    assert (comparison.findings[1].verdict, comparison.exit_code) == (verdict, exit_code)
    print_comparison(comparison, "table")
    assert any(line.lstrip().startswith("case") and "ratio" not in line for line in capsys.readouterr().out.split("\n"))


@pytest.mark.parametrize("cases", [[], [untimed()], [disturbed(timed())]])
def test_comparing_nothing_never_passes(cases):
    assert compare(run_of(*cases), run_of(*cases)).exit_code == 3


def test_slower_wins_over_missing():
    assert compare(run_of(timed(), timed("gone")), run_of(timed(seconds=2e-8))).exit_code == 1


def test_the_interval_is_students_and_inverts_with_the_sides():
    base, new = [1.0, 1.1, 0.9, 1.05], [2.0, 2.3, 1.9]
    expected = stats.ttest_ind([*map(math.log, new)], [*map(math.log, base)]).confidence_interval(0.99)
    forward, backward = estimate_ratio(base, new, 0.01), estimate_ratio(new, base, 0.01)
    assert (forward.low, forward.high) == pytest.approx([math.exp(limit) for limit in expected])
    assert (backward.ratio, backward.low) == pytest.approx((1 / forward.ratio, 1 / forward.high))


def test_one_regression_is_found_among_hundreds_of_noisy_cases():
    base, new = ([timed(f"c{n}", noise=0.1, seed=f"{side}{n}") for n in range(400)] for side in "ab")
    new[7] = timed("c7", 2e-8, noise=0.1)
    findings = compare(run_of(*base), run_of(*new)).findings
    assert [each.id for each in findings if each.verdict in ("slower", "faster")] == ["c7"]
    assert findings[7].low < compare(run_of(base[7]), run_of(new[7])).findings[0].low


def test_an_unrecorded_gpu_is_not_different_hardware():
    cpu_only = {key: value for key, value in HARDWARE.items() if key != "gpu"}
    assert not compare(run_of(timed()), run_of(timed(), hardware=cpu_only)).hardware_differs


def test_the_command_gives_json_evidence_and_obeys_the_threshold(tmp_path):
    base = written(tmp_path / "a.json", run_of(timed(mechanism="cas"), environment={"cuda": "12"}))
    slow = run_of(timed(seconds=1.3e-8, mechanism="lock"), environment={"cuda": "13"}, hardware={"cpu": "Other"})
    new = written(tmp_path / "b.json", slow)
    reply = run_atomics("compare", base, new, "--format", "json")
    result = json.loads(reply.stdout)
    (finding,) = result["findings"]
    assert (reply.returncode, finding["verdict"], finding["evidence"]) == (1, "slower", ["cas became lock"])
    assert finding["low"] < finding["ratio"] == pytest.approx(1.3, rel=0.02)
    assert result["hardware_differs"]
    assert result["environment"] == [{"key": "cuda", "base": "12", "new": "13"}]
    assert run_atomics("compare", base, new, "--threshold", 40.5).returncode == 0
    refused = run_atomics("compare", base, new, "--threshold", "nan")
    assert (refused.returncode, refused.stderr.count("\n"), "--threshold" in refused.stderr) == (2, 1, True)
