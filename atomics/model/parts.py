"""The cases of a trace: the program, and the parts of its time."""

from atomics.model import Case, Measurement, Params, Run

PROGRAM = "program"  # its kind and its id. The other kinds are function, kernel, region, allocation and call.
SYSTEM, ALLOCATOR, OTHER_FUNCTIONS = "the operating system", "malloc and free", "other functions"
READY = "waiting for a processor"
UNNAMED_CODE = "unnamed code"  # all that a file holds without symbols
STARTING_CUDA = "starting CUDA"  # it loads the collector, so only samples see it
START_UPS = (STARTING_CUDA, "creating a context", "loading a module")  # what a CUDA call can do besides its job
POOL_RELEASE = "synchronising after a pool's free"  # likewise

LIBRARY_FACT = "library "  # begins the key of each library's fact

# Counters. The shares are of a part's own seconds, which for a function are those of all threads.
COUNT, FAILURES, FAULTS, CPU_SECONDS = "count", "failures", "page faults", "cpu seconds"
TRACED_SECONDS = "traced seconds"  # of the program, where its own time is that of untraced executions
WORK_DONE = "work done"  # of a program that was scaled down to equal work: how many times as much it did
OWN = "own share"  # the time on the clock that this part alone accounts for
SHARED = "shared share"  # the time on the clock that may be another part's too, such as a wait for a kernel
AT_ATOMICS, IN_ALLOCATOR = "atomic share", "allocator share"


def part(kind: str, name: str, params: Params | None = None) -> Case:
    return Case(kind if kind == PROGRAM else f"{kind} {name}", kind, {"kind": kind, "name": name, **(params or {})})


def program_of(run: Run) -> Measurement | None:
    return next((each for each in run.measurements if each.case.id == PROGRAM), None)


def is_excerpt(run: Run) -> bool:
    """Whether a trace is of a window or of an unfinished execution, so that its totals are of no given work."""
    return run.trace is not None and ("after" in run.settings or (run.partial and "pairing" not in run.settings))


def ran_on_gpu(measurement: Measurement) -> bool:
    return measurement.case.params.get("device") == "gpu"


def clock_seconds(measurement: Measurement) -> float:
    return (measurement.seconds or 0) * measurement.counters.get(OWN, 0)
