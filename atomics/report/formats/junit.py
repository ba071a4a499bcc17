"""A comparison as JUnit XML: one test for each case."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from atomics.analysis.compare import Comparison
from atomics.errors import UserError, writing
from atomics.model import Finding
from atomics.report.blocks import printable
from atomics.report.views.comparisons import commit_of, conclusion, explanation, figures
from atomics.store.saving import replace_file

SUITE = "atomics"
TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write_junit(comparison: Comparison, path: Path) -> None:
    root = Element("testsuites")
    root.append(suite := _suite(comparison))
    root.attrib.update({name: value for name, value in suite.attrib.items() if name != "skipped"})  # as Jenkins asks
    indent(root)
    with writing(f"--junit {path}"):
        if path.is_file() and path.resolve() in (Path(run.name).resolve() for run in (comparison.base, comparison.new)):
            raise UserError(f"--junit {path}: is one of the runs compared, and a run is never overwritten")
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _suite(comparison: Comparison) -> Element:
    suite = Element("testsuite", name=SUITE)
    properties = SubElement(suite, "properties")
    for side, run in (("base", comparison.base), ("new", comparison.new)):
        for name, value in ((f"{side}_run", run.name), (f"{side}_commit", commit_of(run))):
            if value:
                SubElement(properties, "property", name=name, value=printable(value))
    _add_findings(suite, comparison, comparison.findings)
    if audit := comparison.audit:
        _add_findings(suite, audit, [each for each in audit.findings if each.id in audit.lost])
    if not comparison.compared:
        _add_test(
            suite, "something was compared", "error", "nothing was compared", "no case could have been found slower"
        )
    summary = conclusion(comparison)
    hardware = [f"the hardware differs: {each.key} {each.base} -> {each.new}" for each in comparison.hardware]
    SubElement(suite, "system-out").text = "\n".join(map(printable, (summary.title, *summary.lines, *hardware)))
    outcomes = Counter(child.tag for child in suite.iterfind("testcase/*"))
    suite.set("tests", str(outcomes.total()))
    suite.attrib.update({total: str(outcomes[tag]) for total, tag in TOTALS.items()})
    return suite


def _add_findings(suite: Element, comparison: Comparison, findings: list[Finding]) -> None:
    lost = set(comparison.lost)
    for finding in findings:
        outcome = "failure" if finding.id in lost else _outcome(finding, comparison.is_doubt(finding))
        kind: str = "lost native instruction" if finding.id in lost and finding.verdict != "slower" else finding.verdict
        kind = "lost atomicity" if finding.id in comparison.lost_atomicity else kind
        measured = ", ".join(f"{name} {value}" for name, value in figures(finding).items())
        _add_test(suite, finding.id, outcome, kind, "; ".join(filter(None, (measured, explanation(finding)))))


def _outcome(finding: Finding, is_doubt: bool) -> str | None:
    if finding.verdict == "slower":
        return "failure"
    if is_doubt:
        return "error"
    return None if finding.verdict in ("same", "faster") else "skipped"


def _add_test(suite: Element, name: str, outcome: str | None, kind: str, detail: str) -> None:
    """Some CI systems show only the message and others only the text, so both say it all."""
    test = SubElement(suite, "testcase", classname=SUITE, name=printable(name))
    message = printable(f"{kind}: {detail}" if detail else kind)
    if outcome is None:
        SubElement(test, "system-out").text = message
    else:
        SubElement(test, outcome, message=message).text = message
