"""What a configured header says."""

import re
from pathlib import Path


def macros(header: Path | None) -> dict[str, str]:
    """What a header defines; nothing if it is not there."""
    text = header.read_text(errors="replace") if header and header.is_file() else ""
    return dict(re.findall(r"^#[ \t]*define[ \t]+(\w+)[ \t]*(.*?)\s*$", text, re.MULTILINE))


def source_of(build: Path, project: str) -> Path | None:
    """The project's source tree, if CMake configured it in this folder."""
    cache = build / "CMakeCache.txt"
    text = cache.read_text(errors="replace") if cache.is_file() else ""
    found = re.search(rf"^{project}_SOURCE_DIR:\w+=(.*)$", text, re.MULTILINE)
    return Path(found[1]) if found else None
