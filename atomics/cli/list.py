from atomics.cli.options import Format, FormatOption
from atomics.cli.selection import (
    AxisOption,
    DeviceOption,
    FilesArgument,
    KeywordOption,
    KokkosOption,
    ProcessesOption,
    ProfileName,
    ProfileOption,
)
from atomics.protocol import Selection


def command(
    files: FilesArgument = None,
    keyword: KeywordOption = "",
    axes: AxisOption = None,
    profile: ProfileOption = ProfileName.default,
    processes: ProcessesOption = None,
    device: DeviceOption = None,
    kokkos: KokkosOption = None,
    format: FormatOption = Format.table,
) -> None:
    """The cases that `run` would measure with the same options, and why others are skipped."""
    from atomics.report.runs import print_plan
    from atomics.runner.process import Setup
    from atomics.runner.recording import Recording

    with Recording(Setup(Selection(files or [], keyword, axes or [], profile.value, device, kokkos))) as recording:
        print_plan(recording.plan.cases, format)
