"""The errors that people read."""


class UserError(Exception):
    """Wrong usage or unreadable input. The command prints its one line and exits 2."""


class WrongResult(Exception):
    """A workload computed something other than it should. The case fails and keeps no timing."""


class Unsupported(Exception):
    """A case cannot run here. It is skipped, and this is the reason."""
