"""A page as HTML. Text from a file reaches only escaped text and attributes, never the script or the style."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from atomics.report.blocks import Table, printable
from atomics.report.page.contents import Page
from atomics.report.units import SIZE_UNITS, TIME_UNITS

PACKAGE = "atomics.report.page"
SCALES = {unit: scale for scale, unit in (*TIME_UNITS, *SIZE_UNITS)}
QUANTITY = re.compile(r"(?:\(\w+\) )?~?([-+]?\d[\d,]*(?:\.\d*)?(?:e[-+]?\d+)?) ?(\w*)")
STYLE_TONES = {"bold red": "bad", "bold yellow": "doubt", "bold green": "good", "none": "aside"}
CELL_TONES = {
    **dict.fromkeys(("slower", "broken", "failed", "invalid", "CAS!", "LOCK!", "LIBRARY!", "WIDE!"), "bad"),
    **dict.fromkeys(("inconclusive", "missing", "plain", "unknown"), "doubt"),
    "faster": "good",
}
DIFF_TONES = {"-": "removed", "+": "added", "@": "aside"}


def html(page: Page) -> str:
    templates = Environment(
        loader=PackageLoader(PACKAGE, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "quantity": quantity,
        "digest": _digest,
        "characters": _characters,
        "kind": lambda part: type(part).__name__,
    }
    templates.globals |= {"style_tones": STYLE_TONES, "cell_tones": CELL_TONES, "diff_tones": DIFF_TONES}
    style, script = (Markup(files(PACKAGE).joinpath(name).read_text("utf-8")) for name in ("page.css", "page.js"))
    return templates.get_template("page.html.j2").render(page=page, style=style, script=script)


def quantity(cell: str) -> str:
    """What a cell sorts by, so that 900 ns comes before 1.2 µs. Empty if it holds no number."""
    found = QUANTITY.match(cell)
    return f"{float(found[1].replace(',', '')) * SCALES.get(found[2], 1):.12g}" if found else ""


def _characters(table: Table) -> int:
    """How wide it is, with the room between its columns."""
    return sum(max(map(len, column)) + 2 for column in zip(table.headers, *table.rows, strict=False))


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _digest(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
