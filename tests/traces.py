"""Made-up traces with samples and a GPU's rows, whose truth is known."""

from dataclasses import replace

from atomics.analysis.compare import compare
from atomics.model import Measurement, Run, Sample
from atomics.model.launches import LaunchShape
from atomics.model.parts import PROGRAM, part
from atomics.model.sites import Site
from atomics.model.trace import Access, Data, Execution, Function, Line, Location, Mapping, Row, Scope, Trace
from atomics.profile.cases import parts_of
from atomics.profile.libraries import role_of

PERIOD = 0.001
EXECUTIONS = 3
GPU_MODULES = Mapping("the GPU modules", "", "sass", "gpu")
MAIN = "main"
ADD = Site(1, "native", "add", 32, source="app.cpp:11")
GUARD = Access(Data("global", "guard", 40), 0, "guard", 4, True, 0x4000)


def function(name, path="/opt/app", *, sites=(), calls=(), is_allocator=False, build=""):
    mapping = Mapping(path, build, "x86_64", role_of(path))
    return Function(mapping, name, 0x1000, name, tuple(sites), tuple(calls), is_allocator)


def at(owner, number=0, *, site=None, callee=None, inlined=()):
    """A location on a line of app.cpp. `inlined` holds the lines within it, innermost first."""
    lines = (*inlined, Line(owner.name, "app.cpp", number, True)) if number else ()
    return Location(owner, 0x1000 + number, lines, site, callee)


def in_libc(name, **more):
    return at(function(name, "/usr/lib/libc.so.6", **more))


def spent(clock, *stack, activity="running", threads=1, kernel=None, access=None, times=None):
    scope = Scope("kernel", kernel) if kernel else None
    seconds = clock * threads
    return Row(0, activity, 0, stack, scope, access, seconds, clock, times or round(seconds / PERIOD))


def from_line(number):
    """The host's stack of a CUDA call in main."""
    return (at(function(MAIN), number),) if number else ()


def gpu_kernel(name, seconds, *, first=0, launched=0, sites=(), times=300, clock=None, stream=0, label=""):
    """`first` is its first line in app.cu, and `launched` the host's line."""
    lines = (Line(name, "app.cu", first, True),) if first else ()
    stack = (Location(Function(GPU_MODULES, name, 0, name, tuple(sites)), 0, lines), *from_line(launched))
    scope = Scope("gpu kernel", name, label)
    return Row(0, "span", stream, stack, scope, None, seconds, seconds if clock is None else clock, times)


def gpu_copy(name, seconds, size, *, line=0, times=300, label="", clock=None, stream=0):
    clock = seconds if clock is None else clock
    return Row(0, "span", stream, from_line(line), Scope("copy", name, label), None, seconds, clock, times, size)


def cuda_call(name, own, *, covered=0, line=0, times=300):
    """`covered` is the time for which it lasted while the GPU worked."""
    return Row(0, "span", None, from_line(line), Scope("call", name), None, own + covered, own, times, 0, covered)


def migration(name, seconds, size, *, times, allocated, clock=None):
    access = Access(Data("managed", "", 1 << 24, from_line(allocated)), 0, "", 0, True, 0)
    clock = seconds if clock is None else clock
    return Row(0, "span", None, (), Scope("migration", name), access, seconds, clock, times, size)


def shape(name, *, blocks=4096, threads=256, registers=32, local=0, shared=0, occupancy=1.0):
    return LaunchShape(name, "", 300, blocks, threads, registers, local, shared, occupancy)


def traced(*rows, environment=None, executions=EXECUTIONS, shapes=(), counters=(), untraced=None, sampled=True):
    """Each execution holds the same rows, and 0.2 s of innocent work.

    The program takes as long as they all do, unless its `untraced` time is given.
    """
    rows = (*rows, spent(0.2, at(function("innocent"), 90)))
    seconds, uses_cuda = sum(row.clock for row in rows), any(row.activity == "span" for row in rows)
    rows = [row for row in rows if sampled or row.activity == "span"]
    kernels = {row.scope for row in rows if row.scope and row.activity != "span"}
    spans = [Row(0, "span", scope=e, seconds=sum(r.clock for r in rows if r.scope == e), times=10) for e in kernels]
    user = sum(row.seconds for row in rows if row.activity == "running")
    trace = Trace(
        [
            Execution(number, seconds, user, period=PERIOD if sampled else 0, uses_cuda=uses_cuda)
            for number in range(executions)
        ],
        [row._replace(execution=number) for number in range(executions) for row in (*rows, *spans)],
        shapes=list(shapes),
        counters=list(counters),
    )
    samples = [Sample(number, [(untraced or seconds) * (1 + number / 500)]) for number in range(5)]
    program = Measurement(part(PROGRAM, "app"), samples=samples)
    run = Run([program, *parts_of(trace)], settings={"pairing": "p", "recorded": "cpu"}, kind="trace", trace=trace)
    return replace(run, environment=environment or {})


def causes(base, new):
    return compare(base, new).causes
