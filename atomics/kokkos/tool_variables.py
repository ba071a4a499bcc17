"""Which Kokkos tool an environment asks for."""

import re
from collections.abc import Mapping

from atomics.errors import UserError

VARIABLES = ("KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY")
REPORT_SECONDS = 300  # for a process to exit, when a tool may be writing a large trace


def tool_setting(environment: Mapping[str, str]) -> tuple[str, str] | None:
    """The variable that is set, and its list of libraries."""
    given = [(name, environment[name]) for name in VARIABLES if environment.get(name, "").strip("; ")]
    if len({libraries for _, libraries in given}) > 1:
        raise UserError(f"{' and '.join(map('='.join, given))} differ; unset one of them")
    return given[0] if given else None


def for_any_kokkos(environment: Mapping[str, str], version: str = "") -> dict[str, str]:
    """Kokkos knows the first variable from 3.7, and from then on warns of the second."""
    setting, release = tool_setting(environment), [int(part) for part in re.findall(r"\d+", version)]
    return dict.fromkeys(VARIABLES[: 1 if release >= [3, 7] else 2], setting[1]) if setting else {}
