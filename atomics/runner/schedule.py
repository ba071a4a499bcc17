"""The order in which a run's samples are taken."""

from collections.abc import Callable

from atomics.runner.recording import Recording

# Called before each sample with the process's number, the share of the run that is done, and the case.
Progress = Callable[[int, float, str], None]


def take_samples(recording: Recording, processes: int, progress: Progress) -> None:
    """Each process measures every case, so a case's samples are spread over the whole run."""
    for process in range(processes):
        cases = recording.runnable()
        for number, case_id in enumerate(cases):
            progress(process, (process + number / len(cases)) / processes, case_id)
            recording.measure(case_id, process)
        recording.end_process()
