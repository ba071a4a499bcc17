"""The cases of a trace: the program, and the parts of its time."""

from atomics.model import Case, Measurement, Params, Run

PROGRAM = "program"  # its kind and its id. The other kinds are function, kernel, region, allocation and call.
SYSTEM, ALLOCATOR, OTHER_FUNCTIONS = "the operating system", "malloc and free", "other functions"
UNNAMED_CODE = "unnamed code"  # all that a file holds without symbols
START_UPS = ("creating a context", "loading a module")  # what a CUDA call can do besides its job
POOL_RELEASE = "synchronising after a pool's free"  # likewise

# Counters. The shares are of a part's own seconds, which for a function are those of all threads.
COUNT, FAILURES, FAULTS, CPU_SECONDS = "count", "failures", "page faults", "cpu seconds"
OWN = "own share"  # the time on the clock that this part alone accounts for
SHARED = "shared share"  # the time on the clock that may be another part's too, such as a wait for a kernel
AT_ATOMICS, IN_ALLOCATOR = "atomic share", "allocator share"


def part(kind: str, name: str, params: Params | None = None) -> Case:
    return Case(kind if kind == PROGRAM else f"{kind} {name}", kind, {"kind": kind, "name": name, **(params or {})})


def program_of(run: Run) -> Measurement | None:
    return next((each for each in run.measurements if each.case.id == PROGRAM), None)


def ran_on_gpu(measurement: Measurement) -> bool:
    return measurement.case.params.get("device") == "gpu"


def clock_seconds(measurement: Measurement) -> float:
    return (measurement.seconds or 0) * measurement.counters.get(OWN, 0)
