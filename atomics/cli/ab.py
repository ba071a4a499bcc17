"""`atomics ab`."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from atomics.analysis.margins import Margins
from atomics.cli import selection as choosing
from atomics.cli.judging import AllOption, DiffOption, JunitOption, StrictOption, ThresholdOption, check_junit, conclude
from atomics.cli.keeping import cut_short, keep, warn_of_load
from atomics.cli.options import DEFAULT_RESULTS, Format, FormatOption, ResultsOption
from atomics.cli.progress import interrupt_on_termination, showing_progress
from atomics.errors import UserError
from atomics.model.protocol import Selection
from atomics.report.blocks import printable
from atomics.runner.process import Setup

if TYPE_CHECKING:
    from atomics.runner.program import Command

SHELL_OPERATORS = ("<", ">", ">>", "2>", "2>&1", "|", "&&", "||", ";", "&")

Python = Annotated[str | None, typer.Option(metavar="PYTHON", help="This side's interpreter.")]
Variables = Annotated[list[str] | None, typer.Option(metavar="K=V", help="A variable for this side. Repeatable.")]
Kokkos = Annotated[str | None, typer.Option(metavar="PREFIX", help="This side's Kokkos.")]
Axes = Annotated[list[str] | None, typer.Option(metavar="NAME=V", help="This side's value of an axis. Repeatable.")]
COMMAND_HELP = "This side's program, in place of benches. With {out}, the result file that it writes there is judged."
Program = Annotated[str | None, typer.Option(metavar="'PROGRAM ARGS'", help=COMMAND_HELP)]
PairsOption = Annotated[int | None, typer.Option("--processes", min=1, help="For each side at first; 5 by default.")]
BudgetOption = Annotated[
    float, typer.Option("--budget", min=0, metavar="SECONDS", help="Measure undecided cases further until then.")
]
ApartOption = Annotated[bool, typer.Option("--apart", help="One process at a time, for a GPU in exclusive mode.")]
NoAuditOption = Annotated[bool, typer.Option("--no-audit", help="Only time two Kokkos builds.")]
SaveOption = Annotated[str | None, typer.Option("--save", metavar="LABEL", help="Save as LABEL-a and LABEL-b.")]


def command(
    files: choosing.FilesArgument = None,
    a_python: Python = None,
    b_python: Python = None,
    a_env: Variables = None,
    b_env: Variables = None,
    a_kokkos: Kokkos = None,
    b_kokkos: Kokkos = None,
    a_axis: Axes = None,
    b_axis: Axes = None,
    keyword: choosing.KeywordOption = "",
    axes: choosing.AxisOption = None,
    profile: choosing.ProfileOption = choosing.ProfileName.default,
    processes: PairsOption = None,
    budget: BudgetOption = 120,
    apart: ApartOption = False,
    device: choosing.DeviceOption = None,
    kokkos: choosing.KokkosOption = None,
    timeout: choosing.TimeoutOption = 60,
    threshold: ThresholdOption = None,
    strict: StrictOption = False,
    everything: AllOption = False,
    diff: DiffOption = False,
    junit: JunitOption = None,
    save: SaveOption = None,
    results: ResultsOption = DEFAULT_RESULTS,
    format: FormatOption = Format.table,
    a_command: Program = None,
    b_command: Program = None,
    no_audit: NoAuditOption = False,
) -> int:
    """Measure two sides in turns, then judge B against A. The exit codes are those of `compare`.

    The sides are the benches under two installations, or your own program in two builds or environments.
    """
    from atomics.analysis.compare import CANNOT_VOUCH, compare
    from atomics.cli import two_kokkos
    from atomics.report.formats.junit import write_junit
    from atomics.runner.turns import FIRST_PAIRS, in_turns
    from atomics.store.saving import Destination
    from atomics.trace.sides import Commands, commands_in_turns

    margins = Margins.chosen(threshold, Path.cwd())
    check_junit(junit)
    destinations = [Destination(results, f"{save}-{side}") for side in "ab"] if save is not None else []
    for destination in destinations:
        destination.check()
    shared = Setup(Selection(files or [], keyword, axes or [], profile.value, device, kokkos), timeout)
    a, b = _side(shared, "a", a_python, a_env, a_kokkos, a_axis), _side(shared, "b", b_python, b_env, b_kokkos, b_axis)
    varied = _assignments("--a-axis", a_axis).keys()
    if varied != _assignments("--b-axis", b_axis).keys():
        raise UserError("--a-axis and --b-axis must name the same axes")
    if (a.selection.kokkos is None) != (b.selection.kokkos is None):
        raise UserError("--a-kokkos and --b-kokkos: give both, or one and --kokkos")
    programs = _commands(a, b, a_command, b_command) if (a_command, b_command) != (None, None) else None

    prefixes = [str(side.selection.kokkos) for side in (a, b)] if a.selection.kokkos != b.selection.kokkos else []
    if not two_kokkos.can_be_timed(prefixes):
        comparison = two_kokkos.compare_audits(prefixes)
        comparison.notes.insert(0, "nothing was timed: that takes installations, and a side is a build folder")
        for destination, run in zip(destinations, (comparison.base, comparison.new), strict=False):
            keep(destination, run).report()
        return conclude(comparison, format, everything=everything, diff=diff, junit=junit)

    audits, notes = two_kokkos.try_audits(prefixes) if prefixes and not no_audit else (None, [])
    notes += [f"Kokkos A is {prefixes[0]}, and B is {prefixes[1]}"] if prefixes else []
    interrupt_on_termination()
    sides = commands_in_turns(*programs) if programs else in_turns(a, b, varied, apart=apart)
    with sides as turns, showing_progress(None) as progress:
        warn_of_load(turns.load)
        interrupted = cut_short(lambda: turns.measure(processes or FIRST_PAIRS, budget, margins, progress))
        runs = turns.as_runs(partial=interrupted)
    own = " ".join(["python"] * (a.python != b.python) + ["kokkos"] * bool(prefixes))
    for run in runs:
        run.settings |= {"own": own} if own else {}
        run.settings |= {} if budget else {"fixed pairs": processes or FIRST_PAIRS}

    timed = [pair for pair in zip(destinations, runs, strict=False) if any(m.samples for m in pair[1].measurements)]
    saved = [keep(*pair) for pair in timed]
    comparison = compare(*runs, margins, fail_on_inconclusive=strict)
    comparison = replace(comparison, audit=audits, notes=[*notes, *comparison.notes])
    if a == b and (not programs or programs[0] == programs[1]):
        comparison.notes.insert(0, "warning: no flag tells the sides apart, so this measures only the noise")
    status = conclude(comparison, format, everything=everything, diff=diff, junit=None)
    if isinstance(turns, Commands) and turns.complaint:
        print(printable(f"atomics: {turns.complaint}"), file=sys.stderr)
    if failures := [kept.failure for kept in saved if kept.failure]:
        raise UserError("; ".join(failures))
    for kept in saved:
        kept.report()
    if junit:
        write_junit(comparison, junit)
    if programs and interrupted:
        return status or CANNOT_VOUCH
    return 130 if interrupted else status


def _commands(a: Setup, b: Setup, a_text: str | None, b_text: str | None) -> tuple["Command", "Command"]:
    """One command serves both sides if their variables differ."""
    from atomics.runner.program import Command

    if any(replace(side, variables={}) != Setup(Selection(), side.timeout) for side in (a, b)):
        raise UserError("--a-command, --b-command: they do not go with flags that choose benches, Python or Kokkos")
    if None in (a_text, b_text) and a.variables == b.variables:
        raise UserError("--a-command and --b-command: give both, or one with --a-env or --b-env")

    def command(side: Setup, name: str, text: str) -> Command:
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise UserError(f"--{name}-command {text}: {error}") from error
        if not words:
            raise UserError(f"--{name}-command: the value is empty, as that of an unset shell variable is")
        if operator := next((word for word in text.split() if word in SHELL_OPERATORS and word in words), None):
            raise UserError(f"--{name}-command: no shell runs it, so {operator} means nothing; write sh -c '…'")
        return Command(words, side.variables, side.timeout)

    a_text, b_text = b_text if a_text is None else a_text, a_text if b_text is None else b_text
    return command(a, "a", str(a_text)), command(b, "b", str(b_text))


def _side(
    shared: Setup, name: str, python: str | None, env: list[str] | None, kokkos: str | None, axes: list[str] | None
) -> Setup:
    for flag, value in (("python", python), ("kokkos", kokkos)):
        if value is not None and not value.strip():
            raise UserError(f"--{name}-{flag}: the value is empty, as that of an unset shell variable is")
    own = _assignments(f"--{name}-axis", axes)
    if twice := own.keys() & {axis.partition("=")[0] for axis in shared.selection.axes}:
        raise UserError(f"--{name}-axis {min(twice)}: it is also given to --axis")
    selection = replace(
        shared.selection, axes=[*shared.selection.axes, *(axes or [])], kokkos=kokkos or shared.selection.kokkos
    )
    variables = _assignments(f"--{name}-env", env)
    return replace(shared, selection=selection, python=python or shared.python, variables=variables)


def _assignments(flag: str, texts: list[str] | None) -> dict[str, str]:
    for text in texts or []:
        if text.find("=") < 1:
            raise UserError(f"{flag} {text}: expected NAME=VALUE")
    return dict(text.split("=", 1) for text in texts or [])
