"""`atomics list`."""

from atomics.cli import selection as choosing
from atomics.cli.options import Format, FormatOption
from atomics.model.protocol import Selection
from atomics.runner.process import Setup
from atomics.runner.recording import Recording


def command(
    files: choosing.FilesArgument = None,
    keyword: choosing.KeywordOption = "",
    axes: choosing.AxisOption = None,
    profile: choosing.ProfileOption = choosing.ProfileName.default,
    processes: choosing.ProcessesOption = None,
    device: choosing.DeviceOption = None,
    kokkos: choosing.KokkosOption = None,
    format: FormatOption = Format.table,
) -> None:
    """The cases that `run` would measure with the same options, and why others are skipped."""
    from atomics.report.views.runs import print_plan

    with Recording(Setup(Selection(files or [], keyword, axes or [], profile.value, device, kokkos))) as recording:
        print_plan(recording.plan.cases, format)
