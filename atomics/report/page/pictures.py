"""Charts as images inside the page. An SVG in an <img> can run nothing and fetch nothing."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import islice

from matplotlib.figure import Figure

from atomics.report.blocks import Lines
from atomics.report.charts.cases import narrow
from atomics.report.charts.style import styled

MOST_PICTURES = 12  # of one section; drawing is most of the time that a page takes
PIXELS_PER_INCH = 96
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Picture:
    description: str
    source: str  # a data: URL
    width: int
    height: int
    narrow: "Picture | None" = None  # for a phone


def pictures(figures: Iterator[tuple[str, Figure]], rest: str) -> list[Picture | Lines]:
    """`figures` must be lazy, to be made under the charts' style. `rest` says where those left out are."""
    with styled():
        drawn: list[Picture | Lines] = [_both(*each) for each in islice(figures, MOST_PICTURES)]
        if next(figures, None):
            drawn.append(Lines(f"Only the first {MOST_PICTURES} charts are here; {rest}", style="none"))
    return drawn


def _both(name: str, figure: Figure) -> Picture:
    wide = _picture(name, figure)
    return replace(wide, narrow=_picture(name, figure)) if narrow(figure) else wide


def _picture(name: str, figure: Figure) -> Picture:
    image = BytesIO()
    figure.savefig(image, format="svg", metadata=NO_METADATA)
    width, height = (round(inches * PIXELS_PER_INCH) for inches in figure.get_size_inches())
    source = f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
    return Picture(figure.get_suptitle() or name, source, width, height)
