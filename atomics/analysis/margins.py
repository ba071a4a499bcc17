"""The change that does not count, as a fraction."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import inf
from pathlib import Path
from typing import Self

from atomics.errors import UserError

DEFAULT_MARGIN = 0.05
# The least round figure at which no two processes of a recorded H200 or 16-core Xeon differed; docs/comparing.md.
ONE_PROCESS_MARGIN = 0.5


@dataclass(frozen=True)
class Margins:
    """One margin for all cases, or margins by pattern of id."""

    everywhere: float | None = None
    by_pattern: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def chosen(cls, threshold: float | None, folder: Path) -> Self:
        """`--threshold`, or else the margins of the nearest pyproject.toml."""
        if threshold is not None:
            return cls(_fraction(threshold, "--threshold"))
        files = (parent / "pyproject.toml" for parent in (folder, *folder.parents))
        path = next((file for file in files if file.is_file()), None)
        return cls(None, _configured(path) if path else {})

    def of(self, case_id: str) -> float | None:
        """None leaves it to the default. Only `*` is a wildcard, since ids hold brackets; the longest pattern wins."""
        matching = [
            pattern
            for pattern in self.by_pattern
            if fnmatchcase(case_id, pattern.replace("[", "[[]").replace("?", "[?]"))
        ]
        return self.by_pattern[max(matching, key=len)] if matching else self.everywhere


def _configured(path: Path) -> dict[str, float]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: cannot read the margins: {error}") from error
    for key in ("tool", "atomics", "margins"):
        if key == "margins" and (unknown := table.keys() - {key}):
            raise UserError(f"{path}: [tool.atomics] has no setting {min(unknown)}, only the table margins")
        if not isinstance(table := table.get(key, {}), dict):
            raise UserError(f'{path}: [tool.atomics.margins] must be a table of "pattern" = percent')
    return {pattern: _fraction(percent, f'{path}: margin "{pattern}" =') for pattern, percent in table.items()}


def _fraction(percent: object, source: str) -> float:
    if isinstance(percent, bool) or not isinstance(percent, int | float) or not 0 <= percent < inf:
        raise UserError(f"{source} {percent}: give a percentage of 0 or more, as a number")
    return percent / 100
