"""Real runs from other machines, which scripts/figures/recordings.py packed."""

import sys
from importlib import import_module
from pathlib import Path

from binaries import DATA


def recording(name):
    """The runs of one file in data/recordings, by their labels."""
    sys.path.insert(0, folder := str(Path(__file__).parents[1] / "scripts/figures"))
    runs = import_module("recordings").unpack(DATA / f"recordings/{name}.json.xz")
    sys.path.remove(folder)
    return {label: [run for run in runs if run.label == label] for label in {run.label for run in runs}}
