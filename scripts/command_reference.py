"""Writes docs/commands.md from the command line's own definitions."""

import subprocess
import sys
from pathlib import Path

from atomics.cli import COMMANDS

HEAD = """# Commands

`scripts/command_reference.py` writes this page from `atomics COMMAND --help`.
[The exit codes](comparing.md) are the same throughout, and [the glossary](glossary.md) explains the words.
"""


def section(name: str) -> str:
    done = subprocess.run([sys.executable, "-m", "atomics", name, "--help"], capture_output=True, text=True, check=True)
    return f"\n## {name}\n\n```\n{done.stdout.strip()}\n```\n"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/commands.md").write_text(HEAD + "".join(map(section, COMMANDS)))
