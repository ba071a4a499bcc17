"""Where to look next: the options of Kokkos that changed, and the studies that a comparison resembles."""

from atomics.analysis.compare import Comparison
from atomics.model import KOKKOS_CONFIGURATION
from atomics.model.discovery import discover
from atomics.model.study import Study


def changed_options(comparison: Comparison) -> dict[str, str]:
    """Each with "on" or "off". Those that a study is about come first."""
    fact = next((each for each in comparison.environment if each.key == KOKKOS_CONFIGURATION), None)
    came, went = (fact and fact.words) or ((), ())
    changes = dict.fromkeys(came, "on") | dict.fromkeys(went, "off")
    known = {option for study in _studies() for option in study.options} if changes else set()
    return dict(sorted(changes.items(), key=lambda change: (change[0] not in known, change[0].startswith("ARCH_"))))


def like_studies(comparison: Comparison) -> list[Study]:
    options = changed_options(comparison)
    worse = [
        (new, finding)
        for part in filter(None, (comparison, comparison.audit))
        for finding in part.findings
        if (finding.verdict == "slower" or finding.id in part.lost_native)
        and (new := part.sides.get(finding.id, (None, None))[1])
    ]
    studies = _studies() if options or worse else []
    by_option = [study for study in studies if options.keys() & study.options]
    return by_option + [s for s in studies if s not in by_option and any(s.resembles(*each) for each in worse)]


def _studies() -> list[Study]:
    return sorted((module.STUDY for module in discover() if hasattr(module, "STUDY")), key=lambda study: study.position)
