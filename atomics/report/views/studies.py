"""A case study on standard output: the story, the figures, the evidence and the advice."""

from collections.abc import Iterator, Sequence
from functools import partial

from atomics.analysis.outcome import Outcome
from atomics.model.study import Pair, Study
from atomics.report.blocks import Block, Content, Lines, Table
from atomics.report.formats import show
from atomics.report.grouping import grouped
from atomics.report.units import ABSENT
from atomics.report.views.comparisons import figures, finding_rows
from atomics.report.views.remarks import remarks
from atomics.report.views.runs import hardware_name


def print_studies(studies: Sequence[Study], format: str) -> None:
    headers, rows = ["name", "runs_on", "title"], [[study.name, study.runs_on, study.title] for study in studies]
    document = {"studies": [dict(zip(headers, row, strict=True)) for row in rows]}
    table = Table("Case studies", ["name", "runs on", "what happened"], rows)
    show(Content(lambda: [table], lambda: document, lambda: (headers, rows)), format)


def print_outcome(outcome: Outcome, format: str) -> None:
    rows = partial(finding_rows, outcome.comparison)
    show(Content(partial(_blocks, outcome), partial(_document, outcome), rows), format)


def _document(outcome: Outcome) -> dict[str, object]:
    study, cases = outcome.study, outcome.run.measurements
    skips = list(dict.fromkeys(each.reason for each in cases if each.status == "skipped"))
    failures = {each.case.id: each.reason for each in cases if each.status == "failed"}
    told = {"study": study.name, "story": list(study.story), "reported": study.reported, "fidelity": study.fidelity}
    found = {"findings": [vars(pair.finding) for pair in outcome.pairs], "advice": outcome.advice}
    return {**told, **found, "skipped": skips, "failed": failures, "hardware_differs": False, "environment": []}


def _blocks(outcome: Outcome) -> Iterator[Block]:
    study = outcome.study
    yield Lines(f"{study.name}: {study.title}", [*study.story, f"Reported: {study.reported}", study.fidelity])
    for pairs in grouped(outcome.pairs, lambda pair: pair.broken.case.family).values():
        yield _table(f"Measured on {hardware_name(outcome.run.hardware)}", pairs)
    yield Lines("In your own code", outcome.advice) if outcome.pairs else Lines("It cannot run here")
    yield from remarks(outcome.run.measurements)


def _table(title: str, pairs: list[Pair]) -> Table:
    marks = {text: n for n, text in enumerate(dict.fromkeys(e for pair in pairs for e in pair.finding.evidence), 1)}
    rows = [
        [
            finding.id,
            *(figures(finding).get(column, ABSENT) for column in ("base", "new", "ratio", "interval")),
            finding.verdict,
            " ".join(f"({marks[text]})" for text in finding.evidence),
        ]
        for finding in (pair.finding for pair in pairs)
    ]
    headers = ["case", "fixed", "broken", "ratio", "interval", "verdict", "evidence"]
    return Table(title, headers, rows, [1, 2, 3, 4], [f"({number}) {text}" for text, number in marks.items()])
