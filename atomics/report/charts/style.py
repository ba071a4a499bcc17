"""What all charts share."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from math import log
from textwrap import fill
from typing import Any, TypeVar

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, FuncFormatter, LogLocator, NullFormatter

from atomics.report.blocks import printable
from atomics.report.units import TIME_UNITS

# Okabe and Ito's palette, which colour-blind readers can tell apart. Markers say the same again.
BLUE, ORANGE, VERMILION, GREEN, PURPLE, SKY, GREY = (
    "#0072B2", "#E69F00", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#666666",
)  # fmt: skip
KNOWN_LOOKS = {
    "native": (BLUE, "o"),
    "cas": (ORANGE, "s"),
    "lock": (PURPLE, "^"),
    "aggregated": (SKY, "v"),
    "privatized": (GREEN, "P"),
    "kokkos": (VERMILION, "D"),
    "sync": (VERMILION, "o"),
    "async": (BLUE, "s"),
    "async max": (SKY, "D"),
    "pool": (GREEN, "^"),
    "malloc": (BLUE, "o"),
    "malloc_touch": (ORANGE, "s"),
    "first_touch": (GREEN, "^"),
    "pinned": (VERMILION, "D"),
}
SPARE_LOOKS = ((GREEN, "v"), (SKY, "P"), ("#000000", "X"), (VERMILION, "*"), (GREY, "h"))
SERIES_LOOKS = (
    (BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (VERMILION, "D"), (PURPLE, "v"), (SKY, "P"), ("#000000", "X"),
    (GREY, "h"),
)  # fmt: skip
RATE_UNITS = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""))
TITLE_CHARACTERS_PER_INCH = 10
LONGEST_TITLE = 300
MOST_TICKS = 6

Number = TypeVar("Number", bound=float)

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "lines.markersize": 5,
    "savefig.dpi": 130,
    "svg.hashsalt": "atomics",  # the same run gives the same file
}


@contextmanager
def styled() -> Iterator[None]:
    """Figures are made and drawn within this."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        yield


def looks(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """A colour and marker for each series; the familiar ones come first and look the same in every chart."""
    present = set(names)
    known = {name: look for name, look in KNOWN_LOOKS.items() if name in present}
    return known | dict(zip(sorted(present - known.keys()), cycle(SPARE_LOOKS)))


def titled_figure(width: float, height: float, *title: str) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    lines = (fill(shortened(line, LONGEST_TITLE), int(width * TITLE_CHARACTERS_PER_INCH)) for line in title if line)
    figure.suptitle("\n".join(lines), fontsize=11)
    return figure


def spaced(values: list[Number]) -> list[Number]:
    """Measured values far enough apart for their labels."""
    least_gap = log(values[-1] / values[0]) / MOST_TICKS
    ticks = values[:1]
    for value in values[1:-1]:
        if min(log(value / ticks[-1]), log(values[-1] / value)) >= least_gap:
            ticks.append(value)
    return [*ticks, values[-1]]


def shortened(label: str, longest: int) -> str:
    """As one printable line, without its middle if it is too long."""
    text, half = printable(label), longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def label_log_axis(axis: Axis, units: tuple[tuple[float, str], ...] = TIME_UNITS) -> None:
    """Call once the data are drawn: a short range needs labels between the powers of ten."""

    def label(value: float, _: int) -> str:
        scale, unit = next((pair for pair in units if value >= pair[0] * 0.999), units[-1])
        return f"{value / scale:g} {unit}".strip()

    low, high = sorted(axis.get_view_interval())
    span = high / low
    axis.set_major_locator(AutoLocator() if span < 6 else LogLocator(subs=(1, 2, 5) if span < 200 else (1,)))
    axis.set_major_formatter(FuncFormatter(label))
    axis.set_minor_formatter(NullFormatter())
