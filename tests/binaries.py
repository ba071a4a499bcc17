"""Real binaries for the scan's tests, built by whichever compilers are installed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from atomics.codegen.llvm import find_llvm_tool
from atomics.scan.scanning import scan
from atomics.store.sites import site_rows

DATA = Path(__file__).with_name("data")
CLANG = find_llvm_tool("clang++") or "clang++"


def need(program):
    """In CI a missing compiler is a failure: the scan would go untested."""
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")
    return program


def build(output, compiler, *arguments):
    subprocess.run([need(compiler), *map(str, arguments), "-o", str(output)], check=True, cwd=output.parent)
    return output


def sites_by_function(*paths, archs=()):
    found = {}
    for row in site_rows(scan(paths, archs), "code"):
        found.setdefault(row["function"], []).append(row)
    return found


def summary(sites):
    """What each function's sites amount to: mechanism, operation, bits and whether it is missed."""
    return {name: {(s["mechanism"], s["op"], s["bits"], s["missed"]) for s in own} for name, own in sites.items()}


def line_of(source, text):
    number = next(n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return f"{source.name}:{number}"
