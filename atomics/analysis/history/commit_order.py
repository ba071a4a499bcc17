"""Runs in the order of the code that they measured."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from heapq import merge
from math import inf

from atomics.machine.software import git
from atomics.model import Run

# An id comes from a file. Anything else could be an option, a range or a branch to git.
OBJECT_NAME = re.compile(r"[0-9a-f]{4,64}")
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}  # a partial clone would fetch a commit that it lacks


def in_commit_order(runs: list[Run]) -> tuple[list[Run], set[str]]:
    """Oldest first, and the ids that the current folder's repository knows. Ties keep the order given."""
    full_names = _resolved({run.commit.id for run in runs if run.commit})
    ancestry = _ancestry(set(full_names.values()))
    known = {name: full for name, full in full_names.items() if full in ancestry}
    by_commit: dict[str | int, list[Run]] = {}
    for position, run in sorted(enumerate(runs), key=lambda pair: _moment(pair[1].created)):
        by_commit.setdefault(known.get(run.commit.id, run.commit.id) if run.commit else position, []).append(run)
    placed = [(time, by_commit.pop(full)) for full, time in ancestry.items()]
    dated = sorted(((_date(group), group) for group in by_commit.values()), key=lambda pair: pair[0])
    # Merging keeps each list's own order, so ancestry wins even where the dates run backwards.
    return [run for _, group in merge(placed, dated, key=lambda pair: pair[0]) for run in group], set(known)


def is_undated(run: Run) -> bool:
    return _date([run]) == inf


def _date(runs: list[Run]) -> float:
    committed = min(_moment(run.commit.time if run.commit else None) for run in runs)
    return committed if committed < inf else _moment(runs[0].created)


def _moment(text: str | None) -> float:
    """A time without a zone counts as UTC, so that the order is the same everywhere. No time comes last."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return inf
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _resolved(ids: set[str]) -> dict[str, str]:
    names = [name for name in ids if OBJECT_NAME.fullmatch(name.lower())]
    answers = _git(["cat-file", "--batch-check=%(objectname) %(objecttype)"], names)
    return {
        name: answer[0]
        for name, answer in zip(names, answers, strict=False)
        if answer[1:] == ["commit"] and answer[0].startswith(name.lower())  # not a branch that is named like an id
    }


def _ancestry(commits: set[str]) -> dict[str, float]:
    """Each commit's date: parents before their children, and otherwise by date."""
    lines = _git(["rev-list", "--date-order", "--reverse", "--timestamp", "--stdin"], sorted(commits))
    return {name: float(time) for time, name in lines if name in commits}


def _git(arguments: list[str], names: Iterable[str]) -> list[list[str]]:
    """The words of each line of the answer. Empty without git or a repository."""
    lines = "".join(f"{name}\n" for name in names)
    return [line.split() for line in ((lines and git(*arguments, input=lines, variables=OFFLINE)) or "").splitlines()]
