"""`atomics plot`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from atomics.analysis.margins import Margins
from atomics.cli.options import DEFAULT_RESULTS, RUN_HELP, ResultsOption


class ImageFormat(StrEnum):
    png = "png"
    svg = "svg"


def command(
    run: Annotated[str, typer.Argument(metavar="RUN", help=RUN_HELP)],
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help="A second run; the first is its baseline.")] = None,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the charts.")],
    format: Annotated[ImageFormat, typer.Option("--format", help="The kind of image.")] = ImageFormat.png,
    results: ResultsOption = DEFAULT_RESULTS,
) -> None:
    """Draw one run's charts, or a run against its baseline."""
    from atomics.store.locate import load_run

    first = load_run(run, results)
    shown, baseline = (first, None) if new is None else (load_run(new, results), first)

    from atomics.report.charts import save_charts

    margins = Margins.chosen(None, Path.cwd()) if baseline else None  # as `compare` would choose them
    for path in save_charts(shown, baseline, out, format, margins):
        print(path)
