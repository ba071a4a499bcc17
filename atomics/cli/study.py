"""`atomics study`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from atomics.cli.keeping import cut_short, keep, warn_of_load
from atomics.cli.options import DEFAULT_RESULTS, Format, FormatOption, ResultsOption
from atomics.cli.progress import interrupt_on_termination, showing_progress
from atomics.cli.run import OutOption, SaveOption
from atomics.cli.selection import AxisOption, DeviceOption, KeywordOption, KokkosOption, ProcessesOption, TimeoutOption
from atomics.errors import UserError
from atomics.model.protocol import Selection
from atomics.runner.process import Setup
from atomics.runner.recording import Recording
from atomics.runner.schedule import take_samples
from atomics.toolchain.shipped import own_benches

PROCESSES = 5
MatrixOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A Matrix Market file, for shared-increment.")]


def command(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Without one, the studies are listed.")] = None,
    keyword: KeywordOption = "",
    axes: AxisOption = None,
    processes: ProcessesOption = None,
    device: DeviceOption = None,
    kokkos: KokkosOption = None,
    matrix: MatrixOption = None,
    timeout: TimeoutOption = 60,
    save: SaveOption = None,
    out: OutOption = None,
    results: ResultsOption = DEFAULT_RESULTS,
    format: FormatOption = Format.table,
) -> int:
    """Reproduce a real regression here: what happened, by how much, the evidence, and the remedy."""
    from atomics.analysis.outcome import judge_study
    from atomics.report.views.studies import print_outcome, print_studies
    from atomics.store.saving import Destination
    from atomics.studies import all_studies, find_study

    if name is None:
        print_studies(all_studies(), format)
        return 0
    study, processes = find_study(name), processes or PROCESSES
    if matrix and not study.matrix:
        takers = " or ".join(each.name for each in all_studies() if each.matrix)
        raise UserError(f"--matrix: {name} takes no matrix; {takers} does")
    destination = Destination(results, save, out) if save or out else None
    if destination:
        destination.check()

    variables = study.matrix(matrix) if matrix and study.matrix else {}
    selection = Selection([str(own_benches() / study.bench)], keyword, axes or [], "full", device, kokkos)
    interrupt_on_termination()
    with Recording(Setup(selection, timeout, variables=variables), at_once=processes - 1) as recording:
        if kokkos and not any(each.case.params.get("backend") == "kokkos" for each in recording.plan.cases):
            print(f"warning: --kokkos has no effect: no selected case of {name} uses Kokkos", file=sys.stderr)
        warn_of_load(recording.load)
        with showing_progress(processes) as progress:
            interrupted = cut_short(lambda: take_samples(recording, processes, progress))

    words = ["atomics", "study", name, *selection.as_flags(), *["--matrix", "MATRIX"] * bool(matrix)]
    run = recording.as_run({"processes": processes, "command": shlex.join(words)}, partial=interrupted)
    kept = keep(destination, run) if destination and any(each.samples for each in run.measurements) else None
    outcome = judge_study(study, run)
    print_outcome(outcome, format)
    if kept:
        kept.report()
    return 130 if interrupted else outcome.exit_code
