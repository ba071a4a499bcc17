"""The errors that people read."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Wrong usage or unreadable input. The command prints its one line and exits 2."""


class WrongResult(Exception):
    """A workload computed something other than it should. The case fails and keeps no timing."""


class Unsupported(Exception):
    """A case cannot run here. It is skipped, and this is the reason."""


@contextmanager
def writing(what: str) -> Iterator[None]:
    """Turns the system's refusal to write into one line about `what`, a flag with its value."""
    try:
        yield
    except FileExistsError as error:
        raise UserError(f"{what}: {error.filename} is not a folder") from error
    except OSError as error:
        raise UserError(f"{what}: cannot write there: {error.strerror}") from error
