"""`atomics run` as one rank of many. Rank 0 prints; the others speak only of trouble that nobody has named yet."""

import sys
from contextlib import nullcontext, suppress
from dataclasses import replace

from atomics.cli.keeping import cut_short, keep
from atomics.cli.progress import interrupt_on_termination, showing_progress
from atomics.errors import UserError
from atomics.machine.gpu import NO_CUPY
from atomics.machine.launcher import Rank
from atomics.model import Run
from atomics.report.blocks import printable
from atomics.report.views.runs import print_run
from atomics.runner.board import HEARTBEAT_SECONDS, Board
from atomics.runner.process import Setup
from atomics.runner.ranks import Neighbourhood, device_of
from atomics.runner.recording import Recording
from atomics.runner.schedule import take_samples
from atomics.store.saving import Destination


def run_as_rank(rank: Rank, setup: Setup, processes: int, destination: Destination, format: str) -> int:
    board = Board(destination.folder, rank)

    def complain(topic: str, text: str) -> None:
        if board.first_to_say(topic):
            sys.stderr.write(f"atomics: rank {rank.number} on {rank.node}: {printable(text)}\n")

    status = 130
    try:
        own = destination.of_rank(rank.number)
        own.check()
        run = _measured(rank, board, setup, processes)
        run.label = own.label
        kept = keep(own, run)  # even with nothing timed: that is what `atomics nodes` must hear of
        broken = [each for each in run.measurements if each.status in ("failed", "invalid")]
        if broken:
            complain(broken[0].case.id, f"{broken[0].case.id} {broken[0].status}: {broken[0].reason}")
        if rank.number == 0:
            print_run(run, format, summary=True)
        if kept.failure:
            raise UserError(kept.failure)
        if rank.number == 0:
            which = f"rank 0 of {rank.ranks}" if rank.counted else "rank 0"
            saved = f"{'interrupted: ' * run.partial}saved {kept.path} ({which}; each saves its own)"
            print(f"{saved}\nnext: atomics nodes {own.folder}", file=sys.stderr)
        if not run.partial and all(each.status == "skipped" for each in run.measurements):
            reasons = dict.fromkeys(str(each.reason) for each in run.measurements)
            raise UserError(f"no selected case can run here: {'; '.join(reasons)}")
        status = 130 if run.partial else 3 if broken else 0
    except UserError as error:
        complain(str(error).replace(f".rank{rank.number}.", "."), str(error))
        status = 2
    finally:
        if status in (2, 3):
            interrupt_on_termination()
            # mpirun kills every rank as soon as one exits with an error, and so can srun.
            with suppress(KeyboardInterrupt):
                board.leave_last(patience=setup.timeout + 3 * HEARTBEAT_SECONDS)
        else:
            board.leave()
    return status


def _measured(rank: Rank, board: Board, setup: Setup, processes: int) -> Run:
    """A GPU that the driver lists and CUDA cannot use is what a check of the nodes is for, so its cases fail."""
    neighbourhood = Neighbourhood(rank, board)
    if setup.selection.device is not None or (device := device_of(rank)) is None:
        return _on_device(rank, board, neighbourhood, setup, processes)
    try:
        return _on_device(
            rank, board, neighbourhood, replace(setup, selection=replace(setup.selection, device=device)), processes
        )
    except UserError as error:
        if (obstacle := str(error).removeprefix(f"--device {device}: ")) == str(error):
            raise
    run = _on_device(rank, board, neighbourhood, replace(setup, variables={"CUDA_VISIBLE_DEVICES": ""}), processes)
    for each in (each for each in run.measurements if each.case.params.get("backend") == "cuda"):
        each.status, each.reason = (
            ("skipped", obstacle) if NO_CUPY in obstacle else ("failed", f"GPU {device}: {obstacle}")
        )
    return run


def _on_device(rank: Rank, board: Board, neighbourhood: Neighbourhood, setup: Setup, processes: int) -> Run:
    looked = set()
    with Recording(setup, at_once=processes - 1) as recording:
        if "gpu" in recording.plan.hardware:
            neighbourhood.claim_gpu(setup.selection.device or 0)
        with showing_progress(processes) if rank.number == 0 else nullcontext() as show:

            def progress(process: int, done: float, case_id: str) -> None:
                board.beat()
                if process not in looked:
                    looked.add(process)
                    neighbourhood.look()
                if show:
                    show(process, done, case_id)

            interrupted = cut_short(lambda: take_samples(recording, processes, progress))
        neighbourhood.look()
    return neighbourhood.marked(recording.as_run({"processes": processes} | rank.as_settings(), partial=interrupted))
