"""What every command that measures does to keep its work."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from atomics.cli.progress import hold_signals
from atomics.errors import UserError
from atomics.model import Run

if TYPE_CHECKING:
    from atomics.store.saving import Destination


@dataclass(frozen=True)
class Kept:
    """Where a run went, or why it did not go where it should."""

    path: Path | None
    failure: str | None = None

    def report(self, prefix: str = "") -> None:
        """After the tables, so that a failed save does not cost those too."""
        if self.failure:
            raise UserError(self.failure)
        print(f"{prefix}saved {self.path}", file=sys.stderr)


def keep(destination: "Destination", run: Run) -> Kept:
    """Save the run, in the folder for temporary files if its own place fails."""
    try:
        return Kept(destination.save(run))
    except UserError as error:
        try:
            spare = type(destination)(Path(tempfile.mkdtemp(prefix="atomics-")), destination.label).save(run)
        except (UserError, OSError):
            return Kept(None, f"{error}; the run could not be saved, and what was printed is all that is left of it")
        return Kept(spare, f"{error}; the run is in {spare} instead")


def cut_short(measure: Callable[[], object]) -> bool:
    """Measure, and say whether a signal ended it. Later signals are held."""
    try:
        measure()
        hold_signals()
    except KeyboardInterrupt:
        return True
    return False


def warn_of_load(cores: float | None) -> None:
    if cores:
        remedy = "stop it, or expect inconclusive verdicts"
        print(f"warning: other work keeps {cores:g} of the allowed cores busy; {remedy}", file=sys.stderr)
