"""The `atomics` command: one thin module a subcommand. Each imports what is heavy only when it runs."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from atomics.errors import UserError

COMMANDS = ("run", "list", "show", "compare", "ab", "audit", "study", "plot", "report", "nodes", "history", "doctor")


def _print_version(asked: bool) -> None:
    if asked:
        print("atomics-bench", import_module("importlib.metadata").version("atomics-bench"))
        raise typer.Exit


def _global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def application() -> typer.Typer:
    app = typer.Typer(
        help="Which atomic or memory primitive got slower, by how much, and why.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_global_options)
    for name in COMMANDS:
        app.command(name)(import_module(f"atomics.cli.{name}").command)
    return app


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # keeps a log's two streams in order
    try:
        status = application()(args=sys.argv[1:] or ["--help"], prog_name="atomics", standalone_mode=False)
    except UserError as error:
        status = _refuse(str(error))
    except Exception as error:
        # Newer typer bundles its own click, so usage errors have no one class to catch across versions.
        if not hasattr(error, "format_message"):
            raise
        status = _refuse(error.format_message())
    sys.exit(status or 0)


def _refuse(cause: str) -> int:
    print("atomics:", " ".join(cause.split()), file=sys.stderr)
    return 2
