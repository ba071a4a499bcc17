"""Charts with one row a case."""

from math import log
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from atomics.analysis.compare import Comparison
from atomics.model import Measurement, Run
from atomics.report.charts.style import BLUE, GREY, ORANGE, VERMILION, label_log_axis, shortened, titled_figure
from atomics.report.views.runs import hardware_name, timed_unit

MOST_ROWS = 40
ROWS = "rows"  # the id of such a figure
NARROW_INCHES, NARROW_CHARACTERS = 3.8, 60
LONGEST_LABEL = 140
LABEL_CHARACTERS_PER_INCH = 15
WIDEST_INTERVAL = 3  # times the extreme ratios; a longer interval runs off the chart instead of flattening it
VERDICT_LOOKS = {"slower": (VERMILION, ">"), "faster": (BLUE, "<"), "inconclusive": (ORANGE, "D"), "same": (GREY, "o")}


def times_chart(
    measurements: list[Measurement], run: Run, title: str = "", earlier: dict[str, Measurement] | None = None
) -> Figure:
    """For cases that form no sweep. `earlier` holds the baseline's cases by id."""
    shown = measurements[:MOST_ROWS]
    part = f" (the first {len(shown)} of {len(measurements):,} cases)" if len(shown) < len(measurements) else ""
    title = title or f"{shown[0].case.family}: time per operation{part}"
    figure, axes = _rows([each.case.id for each in shown], title, hardware_name(run.hardware))
    before = [(old.seconds, row) for row, each in enumerate(shown) if (old := (earlier or {}).get(each.case.id))]
    if before:
        axes.plot(*zip(*before, strict=True), "o", color=GREY, markerfacecolor="white", markersize=8, label="baseline")
        figure.legend(loc="outside lower center")
    for row, each in enumerate(shown):
        medians = [sample.seconds for sample in each.usable]
        axes.plot([min(medians), max(medians)], [row, row], color=BLUE, linewidth=1)
        axes.plot([each.seconds or 0], [row], color=BLUE, marker="o")
    ranged = ": median and range over processes" if any(len(each.usable) > 1 for each in shown) else ""
    axes.set_xlabel(f"time per {timed_unit(run)}{ranged}")
    label_log_axis(axes.xaxis)
    return figure


def ratios_chart(comparison: Comparison) -> Figure | None:
    """The cases that moved most, with their intervals."""
    judged = [(each.ratio, each) for each in comparison.findings if each.ratio]
    if not judged:
        return None
    judged.sort(key=lambda pair: (pair[1].verdict in ("slower", "faster"), abs(log(pair[0]))), reverse=True)
    shown = sorted(judged[:MOST_ROWS], key=lambda pair: pair[0], reverse=True)
    part = f" (the {len(shown)} of {len(judged):,} cases that moved most)" if len(shown) < len(judged) else ""
    machines = dict.fromkeys(hardware_name(run.hardware) for run in (comparison.new, comparison.base))
    title = f"{comparison.new.name} against {comparison.base.name}{part}"
    figure, axes = _rows([each.id for _, each in shown], title, " against ".join(machines))
    if margins := [(row, 1 + each.margin) for row, (_, each) in enumerate(shown) if each.margin]:
        places, limits = zip(*margins, strict=True)
        label = f"{(limits[0] - 1) * 100:g}% margin" if len(set(limits)) == 1 else "each case's margin"
        starts, widths = [1 / limit for limit in limits], [limit - 1 / limit for limit in limits]
        axes.barh(places, widths, height=1, left=starts, color="#e4e4e4", label=label)
        axes.use_sticky_edges = False
    axes.axvline(1, color="black", linewidth=0.8)
    for verdict, (colour, marker) in VERDICT_LOOKS.items():
        points = [(ratio, row, each) for row, (ratio, each) in enumerate(shown) if each.verdict == verdict]
        for ratio, row, each in points:
            axes.plot([each.low or ratio, each.high or ratio], [row, row], color=colour, linewidth=1)
        if points:
            ratios, rows, _ = zip(*points, strict=True)
            axes.plot(ratios, rows, color=colour, marker=marker, linestyle="", label=verdict)
    low, high = axes.get_xlim()
    axes.set_xlim(max(low, min(shown[-1][0], 1) / WIDEST_INTERVAL), min(high, max(shown[0][0], 1) * WIDEST_INTERVAL))
    axes.set_xlabel(f"new time over base time{', with its interval' if any(each.low for _, each in shown) else ''}")
    label_log_axis(axes.xaxis, ((1.0, "x"),))
    figure.legend(loc="outside lower center", ncols=len(VERDICT_LOOKS) + 1)
    return figure


def _rows(labels: list[str], *title: str) -> tuple[Figure, Axes]:
    labels = [shortened(label, LONGEST_LABEL) for label in labels]
    width = max(10, 5 + max(map(len, labels)) / LABEL_CHARACTERS_PER_INCH)
    figure = titled_figure(width, 2.2 + 0.2 * len(labels), *title)
    axes = figure.add_subplot(xscale="log")
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    figure.set_gid(ROWS)
    return figure, axes


def narrow(figure: Figure) -> bool:
    """Lay a chart of rows out again for a phone, with each name above its row. False for any other chart."""
    if figure.get_gid() != ROWS:
        return False
    (axes,), title = figure.axes, fill(figure.get_suptitle().replace("\n", "; "), NARROW_CHARACTERS * 3 // 4)
    names = [label.get_text() for label in axes.get_yticklabels()]
    for row, name in enumerate(names):
        place = axes.get_yaxis_transform()
        axes.text(0.01, row - 0.16, shortened(name, NARROW_CHARACTERS), transform=place, fontsize=7.5, in_layout=False)
    axes.set_yticks(range(len(names)), [""] * len(names))
    axes.set_ylim(len(names) - 0.5, -0.8)
    axes.set_xlabel(fill(axes.get_xlabel(), NARROW_CHARACTERS * 3 // 4))
    axes.tick_params(axis="x", labelrotation=45, top=True, labeltop=len(names) > MOST_ROWS // 3)
    figure.suptitle(title, fontsize=9)
    if figure.legends:
        figure.legends.pop()
        figure.legend(loc="outside lower center", ncols=2)
    figure.set_size_inches(NARROW_INCHES, 2.4 + 0.15 * title.count("\n") + 0.34 * len(names))
    return True
