"""`atomics run`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from atomics.cli import selection as choosing
from atomics.cli.keeping import cut_short, keep, warn_of_load
from atomics.cli.options import DEFAULT_RESULTS, Format, FormatOption, ResultsOption
from atomics.cli.progress import interrupt_on_termination, showing_progress
from atomics.machine.launcher import current_rank
from atomics.model.protocol import PROFILES, Selection
from atomics.runner.process import Setup
from atomics.runner.recording import Recording
from atomics.runner.schedule import take_samples

SaveOption = Annotated[str | None, typer.Option("--save", metavar="LABEL", help="A name for the saved run.")]
OutOption = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Save as this one new file instead.")]


def command(
    files: choosing.FilesArgument = None,
    keyword: choosing.KeywordOption = "",
    axes: choosing.AxisOption = None,
    profile: choosing.ProfileOption = choosing.ProfileName.default,
    processes: choosing.ProcessesOption = None,
    device: choosing.DeviceOption = None,
    kokkos: choosing.KokkosOption = None,
    timeout: choosing.TimeoutOption = 60,
    save: SaveOption = None,
    out: OutOption = None,
    results: ResultsOption = DEFAULT_RESULTS,
    format: FormatOption = Format.table,
) -> int:
    """Measure, print the tables, and save the run. Under a launcher such as srun, every rank saves its own."""
    from atomics.cli.ranks import run_as_rank
    from atomics.report.views.runs import print_run
    from atomics.store.saving import Destination

    selection = Selection(files or [], keyword, axes or [], profile.value, device, kokkos)
    is_free, processes = processes is None, processes or PROFILES[profile].processes
    destination = Destination(results, save, out)
    interrupt_on_termination()
    rank = current_rank()
    if rank and rank.is_one_of_many:
        return run_as_rank(rank, Setup(selection, timeout), processes, destination, format)
    destination.check()
    with Recording(Setup(selection, timeout), at_once=processes - 1) as recording:
        recording.require_runnable()
        warn_of_load(warned := recording.load)
        with showing_progress(processes) as progress:
            interrupted = cut_short(lambda: take_samples(recording, processes, progress, until_settled=is_free))

    warn_of_load(None if warned else recording.load)
    run = recording.as_run({"processes": processes, **(rank.as_settings() if rank else {})}, partial=interrupted)
    run.label = save
    statuses = {measurement.status for measurement in run.measurements}
    kept, prefix = keep(destination, run) if "ok" in statuses else None, "interrupted: " * interrupted
    print_run(run, format, summary=not kept or kept.path is not None)
    if kept:
        kept.report(prefix)
    else:
        print(f"{prefix}nothing was measured, so nothing was saved", file=sys.stderr)
    if interrupted:
        return 130
    return 3 if "ok" not in statuses or statuses & {"failed", "invalid"} else 0
