"""What `ab` adds when its sides are two builds of Kokkos: their audits."""

import sys
from collections.abc import Sequence
from pathlib import Path

from atomics.analysis.compare import Comparison, compare
from atomics.audit.auditing import audit
from atomics.audit.libraries.kokkos import open_kokkos
from atomics.audit.toolchain import Request
from atomics.errors import UserError
from atomics.kokkos.installation import is_only_configured


def can_be_timed(prefixes: Sequence[str]) -> bool:
    return not any(is_only_configured(Path(prefix)) for prefix in prefixes)


def compare_audits(prefixes: Sequence[str]) -> Comparison:
    runs = []
    for side, prefix in zip("ab", prefixes, strict=True):
        library = open_kokkos(Path(prefix), Request())
        print(f"auditing Kokkos {side.upper()}", file=sys.stderr)
        runs.append(audit(library, []))
        runs[-1].name = f"{side.upper()} ({prefix})"
    return compare(runs[0], runs[1])


def try_audits(prefixes: Sequence[str]) -> tuple[Comparison | None, list[str]]:
    """With a warning in its place if it fails, since the timings need no audit."""
    try:
        return compare_audits(prefixes), []
    except UserError as error:
        return None, [f"warning: the atomics were not audited: {error}"]
