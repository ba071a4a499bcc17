"""`atomics doctor`."""

from atomics.cli.options import Format, FormatOption
from atomics.cli.selection import DeviceOption, KokkosOption


def command(device: DeviceOption = None, format: FormatOption = Format.table, kokkos: KokkosOption = None) -> None:
    """What is installed, what is missing, what will make timings noisy, and the remedy for each."""
    from atomics.harness.checkup import checkup
    from atomics.report.views.checkup import print_checkup

    print_checkup(list(checkup(device, kokkos)), format)
