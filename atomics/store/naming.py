"""The names of saved runs: NNNN_label.json, as pytest-benchmark numbers its own."""

import re
from pathlib import Path
from typing import NamedTuple

LATEST = "latest"
NUMBERED = re.compile(r"([0-9]{4,})_(.+)\.json")


class Saved(NamedTuple):
    number: int
    label: str
    path: Path


def file_name(number: int, label: str | None) -> str:
    return f"{number:04}_{label or 'run'}.json"


def saved_runs(folder: Path) -> list[Saved]:
    """Oldest first."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted(Saved(int(match[1]), match[2], path) for path in paths if (match := NUMBERED.fullmatch(path.name)))
