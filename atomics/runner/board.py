"""What the ranks of one job tell each other, through a hidden folder beside their runs. The last one removes it.

It is advice only: where the folder cannot be written, a rank measures and saves all the same.
"""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from atomics.machine.launcher import Rank

GATHER_SECONDS = 3  # for which a rank that fails at once stays, so that the others can arrive
HEARTBEAT_SECONDS = 20
POLL_SECONDS = 0.5


class Claim(msgspec.Struct):
    """The cores and the GPU that a rank uses."""

    cores: set[str]
    gpu: str | None


class Board:
    """One rank's view of the folder."""

    def __init__(self, folder: Path, rank: Rank) -> None:
        self._rank, self._folder = rank, folder / f".ranks-{_name(rank.job)}"
        self._running = self._folder / "running"
        self._own = self._running / _name(rank.node) / str(rank.number)
        self._joined = self._beat = time.monotonic()
        self.post(Claim(set(), None))

    def post(self, claim: Claim) -> None:
        with suppress(OSError):
            self._own.parent.mkdir(parents=True, exist_ok=True)
            self._own.write_bytes(msgspec.json.encode(claim))

    def neighbours(self) -> list[Claim]:
        """The claims of the other ranks that are running on this node."""
        claims = []
        with suppress(OSError):
            for path in set(self._own.parent.iterdir()) - {self._own}:
                with suppress(OSError, msgspec.DecodeError):  # it has just left, or is writing
                    claims.append(msgspec.json.decode(path.read_bytes(), type=Claim))
        return claims

    def first_to_say(self, text: str) -> bool:
        try:
            (self._folder / _name(text)).touch(exist_ok=False)
        except FileExistsError:
            return False
        except OSError:
            return not self._rank.local
        return True

    def beat(self) -> None:
        if time.monotonic() - self._beat > HEARTBEAT_SECONDS:
            self._beat = time.monotonic()
            with suppress(OSError):
                os.utime(self._running)

    def leave(self) -> None:
        with suppress(OSError):  # a folder that is not empty ends it: someone is still running
            self._own.unlink()
            self._own.parent.rmdir()
            self._running.rmdir()
            shutil.rmtree(self._folder)

    def leave_last(self, patience: float) -> None:
        """Return when the others have saved, or have shown no life for `patience` seconds."""
        try:
            time.sleep(max(0, self._joined + GATHER_SECONDS - time.monotonic()))
        finally:
            self.leave()
        seen, deadline = None, float("inf")
        with suppress(OSError):
            while time.monotonic() < deadline:
                if (changed := self._running.stat().st_mtime_ns) != seen:
                    seen, deadline = changed, time.monotonic() + patience
                time.sleep(POLL_SECONDS)


def _name(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
