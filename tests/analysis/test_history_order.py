import os
import subprocess

import pytest
from builders import run_of

from atomics.analysis.history.commit_order import in_commit_order
from atomics.model import Commit


def day(number):
    return f"2025-01-{number:02}T00:00:00+00:00"


def run(name, commit=None, committed=None, created=None):
    return run_of(name=name, commit=Commit(commit, committed) if commit else None, created=created)


def order(*runs):
    return "".join(each.name for each in in_commit_order(list(runs))[0])


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def git(*arguments, date=""):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    variables = os.environ | {"GIT_COMMITTER_DATE": date}
    return subprocess.check_output(["git", *identity, *arguments], text=True, env=variables).strip()


def commits(*days):
    git("init")
    for number in days:
        git("commit", "--allow-empty", "-m", "a change", date=day(number))
    return git("rev-list", "--reverse", "HEAD").split()


def test_the_commit_date_counts_and_not_when_the_run_was_made():
    assert (
        order(run("a", "aaaa", day(1), day(1)), run("c", "cccc", day(3), day(3)), run("b", "bbbb", day(2), day(9)))
        == "abc"
    )


def test_ancestry_wins_over_dates_and_a_lost_commit_is_placed_by_date():
    first, _, third, fourth = commits(5, 4, 2, 9)
    runs = [run("d", fourth, day(9)), run("c", "f" * 40, day(7)), run("b", third[:7], day(2)), run("a", first, day(5))]
    assert order(*runs) == "abcd"
    assert in_commit_order(runs)[1] == {first, third[:7], fourth}


def test_runs_of_one_commit_stay_together_in_the_order_they_were_made():
    runs = run("b", "aaaa", day(1), day(8)), run("c", "bbbb", day(1), day(5)), run("a", "aaaa", day(1), day(2))
    assert order(*runs) == "abc"


def test_runs_without_a_commit_a_zone_or_a_date():
    runs = run("d"), run("e", created="never"), run("c", created="2025-01-03T00:00:00"), run("b", "bbbb", day(2))
    assert order(*runs, run("a", created=day(1))) == "abcde"


def test_only_an_object_name_is_handed_to_git(tmp_path):
    (head,) = commits(1)
    git("branch", "beefcafe")
    ids = ["HEAD", "--output=written", f"{head}\n{head}", f"{head}^{{tree}}", "beefcafe", "a\0b", head]
    ordered, known = in_commit_order([run("x", name) for name in ids])
    assert (len(ordered), known) == (len(ids), {head})
    assert [path.name for path in tmp_path.iterdir()] == [".git"]


def test_without_git_dates_decide(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert order(run("b", "bbbb", day(2)), run("a", "aaaa", day(1))) == "ab"
