"""Standard streams that cannot end the command: a reader that goes away costs neither the run nor its exit code."""

import io
import os
import sys
from typing import Any


class Forgiving(io.RawIOBase):
    """Drops what it cannot write, and remembers why."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.error: OSError | None = None
        try:
            os.fstat(descriptor)
        except OSError as error:
            self.error = error
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)  # or the next file to be opened would take its number

    def write(self, content: Any) -> int:
        try:
            return len(content) if self.error else os.write(self._descriptor, content)
        except BlockingIOError:
            os.set_blocking(self._descriptor, True)
            return self.write(content)
        except OSError as error:
            self.error = error
            return len(content)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)


def guard_streams() -> Forgiving:
    """Replace both, and give standard output's. Line buffering keeps a log's two streams in order."""
    output, errors = Forgiving(1), Forgiving(2)
    encoding = getattr(sys.stdout, "encoding", None)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
        for raw in (output, errors)
    )
    return output
