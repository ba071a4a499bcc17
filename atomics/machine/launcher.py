"""Which rank of which job this process is, from the variables that srun and mpirun set."""

import hashlib
import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from atomics.model import Params

FIRST_RESERVED_STEP = 0xFFFFFFF0  # Slurm's batch, extern and interactive steps are numbered from here


@dataclass(frozen=True)
class Rank:
    """One process of a job, and where it runs."""

    job: str
    number: int
    ranks: int
    node: str
    local: int | None = None  # its number among the ranks of its node
    local_ranks: int | None = None  # srun does not tell

    def as_settings(self) -> Params:
        return {"job": self.job, "rank": self.number, "ranks": self.ranks, "node": self.node, "local rank": self.local}

    @classmethod
    def recorded(cls, settings: Params) -> Self | None:
        job, number, ranks, node, local = map(settings.get, ("job", "rank", "ranks", "node", "local rank"))
        if job is None or not node or not isinstance(number, int) or not isinstance(ranks, int):
            return None
        local = local if isinstance(local, int) else None
        return cls(str(job), number, ranks, str(node), local) if 0 <= number < ranks else None


def current_rank(variables: Mapping[str, str] = os.environ) -> Rank | None:
    """None without a launcher. A batch script has SLURM_PROCID and SLURM_NTASKS too, but it is no step."""

    def count(name: str) -> int | None:
        return int(text) if (text := variables.get(name, "")).isdecimal() else None

    def rank(job: list[object], node: str, *names: str) -> Rank | None:
        number, ranks, *local = map(count, names)
        if number is None or ranks is None or number >= ranks:
            return None
        return Rank(".".join(str(part) for part in job if part is not None) or "mpiexec", number, ranks, node, *local)

    host, allocation, step = platform.node(), variables.get("SLURM_JOB_ID"), count("SLURM_STEP_ID")
    # mpirun comes first: it starts its daemons through srun, and its ranks inherit their variables.
    if "OMPI_COMM_WORLD_RANK" in variables:
        # Open MPI 4 has only 16 bits for a job, so the random key that it gives each one is mixed in.
        names = "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"
        digest = hashlib.sha256(repr([*map(variables.get, names)]).encode()).hexdigest()[:8]
        world = (f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE"))
        return rank([allocation, f"mpi-{digest}"], host, *world)
    if "MPI_LOCALRANKID" in variables:  # Hydra, the launcher of MPICH and Intel MPI
        return rank([allocation, step], host, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS")
    in_shell = "SLURM_PTY_PORT" in variables and os.isatty(0)  # of `srun --pty bash`
    if step is None or step >= FIRST_RESERVED_STEP or in_shell or _is_batch_script(count("SLURM_TASK_PID")):
        return None
    tasks = "SLURM_STEP_NUM_TASKS" if "SLURM_STEP_NUM_TASKS" in variables else "SLURM_NTASKS"
    return rank([allocation, step], variables.get("SLURMD_NODENAME") or host, "SLURM_PROCID", tasks, "SLURM_LOCALID")


def _is_batch_script(task: int | None) -> bool:
    """A script submitted from within a step inherits that step's variables, so only its parent tells them apart."""
    try:
        parent = Path(f"/proc/{task}/stat").read_bytes().rpartition(b")")[2].split()[1].decode()
        return b".batch]" in Path(f"/proc/{parent}/cmdline").read_bytes()
    except OSError:
        return False
