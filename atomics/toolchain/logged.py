"""Running compilers and build tools, with their output kept in a log."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from atomics.errors import UserError


def run_logged(
    command: Sequence[str | Path],
    log: Path,
    *,
    what: str,
    remedy: str,
    cwd: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> str:
    """The command's output. If it fails, the error is one line: `what` failed, why, the remedy and the log."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(variables or {}), "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        output, failed = done.stdout, done.returncode != 0
    except OSError as error:
        output, failed = f"cannot run {command[0]}: {error.strerror}", True
    with log.open("a") as file:
        file.write(f"$ {shlex.join(map(str, command))}\n{output}\n")
    if failed:
        raise UserError(f"{what} failed: {first_error(output)}; {remedy}; full log: {log}")
    return output


def first_error(output: str) -> str:
    """The cause in a tool's output, as one short line."""
    # CMake puts the place on the line that says "Error", and the cause below it, with names set off by blank lines.
    cmake = r"CMake Error.*\n((?: .*\n)+(?:(?<=:\n)\n(?: .*\n)+(?:\n +but [^.]*)?)?)"
    found = re.search(rf"{cmake}|(?i:((?:fatal |\berror\b|.*not found).*))", output)
    cause = found[1] or found[2] if found else output.strip().rpartition("\n")[2]
    return " ".join(cause.split())[:160].rstrip(".:") or "it gave no reason"


def version_in(output: str) -> str:
    """Of a compiler's answer to --version."""
    release = re.search(r"release [\d.]+, V([\d.]+)", output)
    clang = re.search(r".*clang version .*", output)  # hipcc says other things first
    return f"nvcc {release[1]}" if release else clang[0] if clang else output.strip().partition("\n")[0]
