"""A case study on standard output: the story, the figures, the evidence and the advice."""

from collections.abc import Sequence

from atomics.report.comparisons import figures, print_comparison
from atomics.report.grouping import grouped
from atomics.report.output import Block, Lines, Table, print_blocks, print_csv, print_json
from atomics.report.remarks import remarks
from atomics.report.runs import hardware_name
from atomics.report.units import ABSENT
from atomics.studies.outcome import Outcome
from atomics.studies.study import Pair, Study


def print_studies(studies: Sequence[Study], format: str) -> None:
    headers, rows = ["name", "runs_on", "title"], [[study.name, study.runs_on, study.title] for study in studies]
    if format == "json":
        print_json({"studies": [dict(zip(headers, row, strict=True)) for row in rows]})
    elif format == "csv":
        print_csv(headers, rows)
    else:
        print_blocks([Table("Case studies", ["name", "runs on", "what happened"], rows)], format)


def print_outcome(outcome: Outcome, format: str) -> None:
    study = outcome.study
    if format == "json":
        skips = dict.fromkeys(each.reason for each in outcome.run.measurements if each.status == "skipped")
        failures = {each.case.id: each.reason for each in outcome.run.measurements if each.status == "failed"}
        told = {"study": study.name, "story": list(study.story), "reported": study.reported, "fidelity": study.fidelity}
        found = {"findings": [vars(pair.finding) for pair in outcome.pairs], "advice": outcome.advice}
        print_json(
            {**told, **found, "skipped": list(skips), "failed": failures, "hardware_differs": False, "environment": []}
        )
    elif format == "csv":
        print_comparison(outcome.comparison, format)
    else:
        story = Lines(f"{study.name}: {study.title}", [*study.story, f"Reported: {study.reported}", study.fidelity])
        blocks: list[Block] = [story]
        for pairs in grouped(outcome.pairs, lambda pair: pair.broken.case.family).values():
            blocks.append(_table(f"Measured on {hardware_name(outcome.run.hardware)}", pairs))
        ending = Lines("In your own code", outcome.advice) if outcome.pairs else Lines("It cannot run here")
        print_blocks([*blocks, ending, *remarks(outcome.run.measurements)], format)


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
