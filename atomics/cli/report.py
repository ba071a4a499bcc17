"""`atomics report`."""

from pathlib import Path
from typing import Annotated

import typer

from atomics.analysis.margins import Margins
from atomics.cli.judging import ThresholdOption
from atomics.cli.options import DEFAULT_RESULTS, RUN_HELP, ResultsOption
from atomics.errors import UserError, writing


def command(
    references: Annotated[list[str], typer.Argument(metavar="RUN...", help=RUN_HELP)],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write; an earlier one is replaced.")],
    threshold: ThresholdOption = None,
    results: ResultsOption = DEFAULT_RESULTS,
) -> None:
    """Write one offline page to hand on.

    The last run is judged against the first, and three or more add their history. Exits 0 whatever the verdict.
    """
    from atomics.store.locate import load_run
    from atomics.store.saving import replace_file

    margins = Margins.chosen(threshold, Path.cwd())
    runs = [load_run(reference, results) for reference in references]
    with writing(f"--out {out}"):
        _check(out, [Path(run.name) for run in runs])
        out.parent.mkdir(parents=True, exist_ok=True)

        from atomics.report.page.contents import page_of
        from atomics.report.page.rendering import html

        replace_file(out, html(page_of(runs, margins)).encode())
    print(out)


def _check(out: Path, sources: list[Path]) -> None:
    files = [
        file for source in sources for file in (source.glob("*.[jJ][sS][oO][nN]") if source.is_dir() else [source])
    ]
    if out.is_dir():
        raise UserError(f"--out {out}: is a folder; name a file, such as report.html")
    if out.exists() and any(file.exists() and out.samefile(file) for file in files):
        raise UserError(f"--out {out}: is one of the runs, and a run is never overwritten")
    if out.suffix.lower() == ".json":
        raise UserError(f"--out {out}: .json files are taken for runs; name a page, such as report.html")
    if out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out {out}: exists, and only an .html file is replaced")
