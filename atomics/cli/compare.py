"""`atomics compare`."""

from math import inf
from typing import Annotated

import typer

from atomics.cli.options import DEFAULT_RESULTS, RUN_HELP, Format, FormatOption, ResultsOption
from atomics.errors import UserError

THRESHOLD_HELP = "The change that does not count. Default: 5, or 50 with one process a side."


def command(
    base: Annotated[str, typer.Argument(metavar="BASE", help=RUN_HELP)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The run to judge, named in the same ways.")],
    threshold: Annotated[float | None, typer.Option(metavar="PERCENT", help=THRESHOLD_HELP)] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every case, also those that need no action.")] = False,
    format: FormatOption = Format.table,
    results: ResultsOption = DEFAULT_RESULTS,
) -> None:
    """Judge a run against its baseline.

    Exits 1 if a case got slower or lost its native instruction, and 3 if one is broken or missing or none was compared.
    """
    from atomics.store.locate import load_run

    if threshold is not None and not 0 <= threshold < inf:
        raise UserError(f"--threshold {threshold:g}: give a percentage of 0 or more")
    runs = load_run(base, results), load_run(new, results)

    from atomics.analysis.compare import compare
    from atomics.report.comparisons import print_comparison

    comparison = compare(*runs, margin=None if threshold is None else threshold / 100)
    print_comparison(comparison, format, everything=everything)
    raise typer.Exit(comparison.exit_code)
