"""One rank of many: its GPU, and whether another rank on its node disturbs it."""

import os
import sys
from dataclasses import replace

from atomics.machine import cpu, gpu
from atomics.machine.launcher import Rank
from atomics.model import Run
from atomics.runner.board import Board, Claim

REMEDIES = {
    "cores": "give each its own (srun -c N --cpu-bind=cores, mpirun --bind-to core), or run one rank a node",
    "gpu": "give each its own (srun --gpus-per-task=1), or run one rank a node",
}
SHARED = {"cores": "cores", "gpu": "a GPU"}


def device_of(rank: Rank) -> int | None:
    """Ranks that were given the same GPUs take one each."""
    count = gpu.visible_count()
    return (rank.local or 0) % count if count else None


class Neighbourhood:
    """What this rank shares with the others on its node."""

    def __init__(self, rank: Rank, board: Board) -> None:
        """The cores are claimed at once: a rank that is still compiling already disturbs one that measures."""
        self._rank, self._board = rank, board
        # Hardware threads of one core disturb each other too.
        allowed = cpu.allowed_cores()
        cores = {cpu.read_setting(f"cpu{core}/topology/thread_siblings_list") or str(core) for core in allowed}
        self._claim = Claim(cores, None)
        self._shared: set[str] = set()
        board.post(self._claim)
        if (rank.local_ranks or 1) > 1 and len(allowed) == os.cpu_count():
            self._warn("cores")

    def claim_gpu(self, device: int) -> None:
        self._claim.gpu = gpu.identity(device)
        self._board.post(self._claim)

    def look(self) -> None:
        for other in self._board.neighbours():
            if other.cores & self._claim.cores:
                self._warn("cores")
            if other.gpu and other.gpu == self._claim.gpu:
                self._warn("gpu")

    def marked(self, run: Run) -> Run:
        """The warning stays with the run, since the terminal gets it only once a job."""
        warnings = [f"another rank on the node shared {SHARED[what]} with this one" for what in sorted(self._shared)]
        return replace(
            run,
            settings=run.settings | {f"shared {what}": True for what in self._shared},
            measurements=[
                replace(each, warnings=each.warnings + warnings) if each.samples else each for each in run.measurements
            ],
        )

    def _warn(self, what: str) -> None:
        if what not in self._shared and self._board.first_to_say(what):
            sys.stderr.write(
                f"warning: ranks on {self._rank.node} share {SHARED[what]} and disturb each other; {REMEDIES[what]}\n"
            )
        self._shared.add(what)
