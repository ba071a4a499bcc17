"""Progress on standard error: a bar on a terminal, a line a process in a log."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def showing_progress(processes: int | None) -> Iterator[Callable[[int, float, str], None]]:
    """Gives a function to call with the process, the share that is done, and the case."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, highlight=False)
    columns = BarColumn(16), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    # It redraws only between cases: a refreshing thread would take a core from the measured ones.
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    ) as bar:
        task, announced = bar.add_task("", total=1 if processes else None), set()

        def show(process: int, done: float, case_id: str) -> None:
            text = f"process {process + 1} of {processes}" if processes else f"pair of processes {process + 1}"
            bar.update(task, completed=done, description=f"{text}  {case_id}", refresh=True)
            if process not in announced and not console.is_terminal:
                announced.add(process)
                console.print(text)

        yield show


def interrupt_on_termination() -> None:
    """A scheduler's time limit or a hang-up then keeps what was finished, as Ctrl-C does. Only the first one counts."""

    def interrupt(*_: object) -> None:
        hold_signals()
        raise KeyboardInterrupt

    _handle(interrupt)


def hold_signals() -> None:
    """From the end of measuring, so that nothing comes between it and the saved run."""
    _handle(lambda *_: None)


def _handle(handler: Callable[..., None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)
