"""`atomics trace`."""

import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from atomics.cli.keeping import cut_short, keep
from atomics.cli.options import DEFAULT_RESULTS, Format, FormatOption, ResultsOption
from atomics.cli.progress import interrupt_on_termination
from atomics.cli.run import OutOption, SaveOption
from atomics.machine.launcher import current_rank
from atomics.report.blocks import printable

SETTINGS = {"allow_interspersed_args": False}  # what follows the program's name is the program's
RANKS_PATIENCE = 15  # seconds for the other ranks to save, before an error has the launcher end them


def command(
    program: Annotated[list[str], typer.Argument(metavar="-- PROGRAM...", help="The program, and its arguments.")],
    processes: Annotated[int, typer.Option("--processes", min=1, help="How often to execute it.")] = 1,
    timeout: Annotated[float | None, typer.Option(min=0.1, max=1e7, help="Seconds before it counts as hung.")] = None,
    save: SaveOption = None,
    out: OutOption = None,
    results: ResultsOption = DEFAULT_RESULTS,
    format: FormatOption = Format.table,
) -> int:
    """Run your program, and record where its time goes: by kernel, function, allocation and fence.

    Its output goes to standard error. Exits 3 if it fails. Under a launcher, every rank saves its own trace.
    """
    from atomics.report.views.runs import print_run
    from atomics.runner.board import Board
    from atomics.runner.program import Command
    from atomics.store.saving import Destination
    from atomics.trace.tracing import Tracing

    rank, destination = current_rank(), Destination(results, save, out)
    peer = rank if rank and rank.is_one_of_many else None
    destination = destination.of_rank(peer.number) if peer else destination
    destination.check()
    interrupt_on_termination()
    with TemporaryDirectory(prefix="atomics-") as folder:
        tracing = Tracing(Command(program, timeout=timeout), Path(folder))
        board = peer and Board(destination.folder, peer)

        def measure() -> None:
            for number in range(processes):
                if not tracing.trouble:
                    tracing.trouble = tracing.trace(number, attended=processes == 1).trouble

        if cut_short(measure):
            tracing.trouble = tracing.trouble or "was interrupted"
        run = tracing.as_run(rank.as_settings() if rank else {})
    run.label = save
    kept, speaks = keep(destination, run), not peer or peer.number == 0
    if speaks:
        print_run(run, format, summary=True)
    if tracing.trouble and (not board or board.first_to_say("failed")):
        where = f"rank {peer.number} on {peer.node}: " if peer else ""
        print(printable(f"atomics: {where}{tracing.command} {run.measurements[0].reason}"), file=sys.stderr)
    if board:
        interrupt_on_termination()
        with suppress(KeyboardInterrupt):
            board.leave_last(RANKS_PATIENCE) if tracing.trouble or kept.failure else board.leave()
    if speaks or kept.failure:
        kept.report()
    if speaks and peer:
        who = f"each of the {peer.ranks} ranks" if peer.counted else "each rank"
        print(
            f"{who} saves its own; next: atomics nodes {destination.folder}",
            file=sys.stderr,
        )
    return 3 if tracing.trouble else 0
