"""`atomics show`."""

from typing import Annotated

import typer

from atomics.cli.options import DEFAULT_RESULTS, RUN_HELP, Format, FormatOption, ResultsOption
from atomics.errors import UserError


def command(
    run: Annotated[str, typer.Argument(metavar="RUN", help=RUN_HELP)],
    summary: Annotated[bool, typer.Option("--summary", help="The compact tables that end `atomics run`.")] = False,
    code: Annotated[bool, typer.Option("--code", help="The machine code of the measured loops.")] = False,
    format: FormatOption = Format.table,
    results: ResultsOption = DEFAULT_RESULTS,
) -> None:
    """List one run's cases."""
    from atomics.report.runs import print_code, print_run
    from atomics.store.locate import load_run

    if summary and code:
        raise UserError("--summary and --code: choose one")
    if code:
        print_code(load_run(run, results), format)
    else:
        print_run(load_run(run, results), format, summary=summary)
