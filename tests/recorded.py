"""Real runs from other machines, which scripts/figures/recordings.py packed."""

import sys
from importlib import import_module
from pathlib import Path

from binaries import DATA


def figures_script(name):
    """They import each other by their bare names."""
    sys.path.insert(0, folder := str(Path(__file__).parents[1] / "scripts/figures"))
    script = import_module(name)
    sys.path.remove(folder)
    return script


def recording(name):
    """The runs of one file in data/recordings, by their labels."""
    runs = figures_script("recordings").unpack(DATA / f"recordings/{name}.json.xz")
    return {label: [run for run in runs if run.label == label] for label in {run.label for run in runs}}
