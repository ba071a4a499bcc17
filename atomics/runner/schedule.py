"""The order in which a run's samples are taken."""

from collections.abc import Callable

from atomics.runner.recording import Recording

SPARE_PROCESSES = 3  # for the cases whose samples had to be thrown away

# Called before each sample with the process's number, the share of the run that is done, and the case.
Progress = Callable[[int, float, str], None]


def take_samples(recording: Recording, processes: int, progress: Progress) -> None:
    """Each process measures every case, so a case's samples are spread over the whole run."""
    for process in range(processes + min(SPARE_PROCESSES, processes - 1)):
        cases = recording.runnable() if process < processes else recording.lacking(processes)
        for number, case_id in enumerate(cases):
            progress(min(process, processes - 1), min((process + number / len(cases)) / processes, 1), case_id)
            recording.measure(case_id, process)
        recording.end_process()
