"""The remedies for costs that come from how a program uses its data, and not from one instruction."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class Event(Enum):
    """What a change does away with. The tests count these as the examples run."""

    SHARED_WRITES = "writes to a cache line that another thread uses"
    CALLS_UNDER_LOCK = "calls made while a mutex is held"
    RAND_CALLS = "calls of rand()"
    ALLOCATIONS = "calls of malloc"
    SHARED_ARENAS = "threads without a malloc arena of their own"
    PAGE_FAULTS = "page faults"
    SLEEPS = "sleeps"
    CHUNKS = "requests for a loop's next iterations"
    CALLS = "calls"
    CROWDED_ATOMICS = "atomics at the busiest place"
    GLOBAL_ATOMICS = "atomics in global memory"
    LOCAL_BYTES = "bytes of local memory"
    REGISTERS = "registers"
    SHARED_BYTES = "bytes of shared memory"
    MIGRATED_BYTES = "bytes that migrate"
    PAGEABLE_BYTES = "bytes copied from pageable memory"
    PEER_BYTES = "bytes copied between GPUs"
    QUEUED_KERNELS = "kernels in the busiest stream"
    GPU_ALLOCATIONS = "calls of cudaMalloc"
    SYNCHRONISES = "calls of cudaDeviceSynchronize"


class Program(NamedTuple):
    """C++ that defines `long work(int thread)` for two threads, and `long total()` for when they have ended.

    Its result is the sum of all three. A program for a GPU is CUDA C++ that defines `long run()`.
    """

    text: str
    environment: tuple[tuple[str, str], ...] = ()
    elsewhere: str = ""  # compiled as another file


class Change(NamedTuple):
    """One way to follow the advice."""

    before: Program
    after: Program
    removes: Event


@dataclass(frozen=True)
class DataRemedy:
    """One row of the table."""

    name: str
    cause: str
    advice: str
    bench: str | None  # the command whose table shows this cost
    changes: tuple[Change, ...]


def _working(data: str, step: str, *, first: str = "", last: str = "", total: str = "0") -> Program:
    """Each thread takes `STEPS` steps, and gives back its `sum`."""
    loop = f"for (int i = 0; i < STEPS; ++i) {{ {step} }}"
    work = f"long work(int thread) {{\nlong sum = 0;\n{first}\n{loop}\n{last}\nreturn sum;\n}}"
    return Program(f"{data}\n{work}\nlong total() {{ return {total}; }}")


def _bench(selection: str) -> str:
    return f"atomics run --profile full --processes 5 {selection}"


# `next` is opaque, so a store before it stays in the loop.
_HANDLE = "if (thread == 0) {0}handled += next(i); else sum += next(i) < {0}limit;"
_FIELDS = "struct Worker {{ {0} long handled = 0; {0} long limit = 99; }};\nalignas(64) Worker worker;"
FIELDS_APART = DataRemedy(
    "fields-apart",
    "false sharing between variables or their fields, in C or C++",
    # On the first alone, it would leave the second right behind it.
    "put alignas(64) on each of them",
    _bench("-k false_sharing"),
    (
        Change(
            _working(_FIELDS.format(""), _HANDLE.format("worker."), total="worker.handled"),
            _working(_FIELDS.format("alignas(64)"), _HANDLE.format("worker."), total="worker.handled"),
            Event.SHARED_WRITES,
        ),
    ),
)

_UNUSED = "char unused[64];"
_ON_HEAP = "struct Worker {{ long handled; {} long limit; }};\nWorker* worker = new Worker{{.limit = 99}};"
FIELDS_PADDED = DataRemedy(
    "fields-padded",
    "the same on the heap, or in another language",
    "put 64 unused bytes between them",
    _bench("-k false_sharing"),
    (
        Change(
            _working(_ON_HEAP.format(""), _HANDLE.format("worker->"), total="worker->handled"),
            _working(_ON_HEAP.format(_UNUSED), _HANDLE.format("worker->"), total="worker->handled"),
            Event.SHARED_WRITES,
        ),
    ),
)

_SLOTS = "struct Slot {{ long count; {} }};\nalignas(64) Slot slots[THREADS];"
_ALL_SLOTS = "slots[0].count + slots[1].count"
_PACKED = _working(_SLOTS.format(""), "slots[thread].count += next(i);", total=_ALL_SLOTS)
_PADDED = _working(_SLOTS.format(_UNUSED), "slots[thread].count += next(i);", total=_ALL_SLOTS)
_LOCAL = _working(
    _SLOTS.format(""), "own += next(i);", first="long own = 0;", last="slots[thread].count = own;", total=_ALL_SLOTS
)
SLOTS_APART = DataRemedy(
    "slots-apart",
    "false sharing between the slots of an array",
    "put 64 unused bytes after each thread's slot, or accumulate in a local and store it once",
    _bench("-k false_sharing"),
    (Change(_PACKED, _PADDED, Event.SHARED_WRITES), Change(_PACKED, _LOCAL, Event.SHARED_WRITES)),
)

_BLOCKS = "struct Block {{ long count; {} }};\nauto blocks = neighbours<Block>();"
_ADD_TO_BLOCK, _ALL_BLOCKS = "blocks[thread]->count += next(i);", "blocks[0]->count + blocks[1]->count"
BLOCKS_APART = DataRemedy(
    "blocks-apart",
    "false sharing between neighbouring heap blocks",
    "put 64 unused bytes at the end of each block",
    _bench("-k false_sharing"),
    (
        Change(
            _working(_BLOCKS.format(""), _ADD_TO_BLOCK, total=_ALL_BLOCKS),
            _working(_BLOCKS.format(_UNUSED), _ADD_TO_BLOCK, total=_ALL_BLOCKS),
            Event.SHARED_WRITES,
        ),
    ),
)

_COUNTER = "std::atomic<long> count;"
OWN_COUNTER = DataRemedy(
    "own-counter",
    "threads that update one counter",
    "if it is a count or a sum that is read only at the end, keep one in each thread and add those up at the end",
    _bench("-k 'shared_object and counter'"),
    (
        Change(
            _working(_COUNTER, "count += next(i);", total="count"),
            _working(_COUNTER, "own += next(i);", first="long own = 0;", last="count += own;", total="count"),
            Event.SHARED_WRITES,
        ),
    ),
)

_TABLE = """auto table = std::make_shared<long>(7);
[[gnu::noipa]] long scaled({} factor, long value) {{ return *factor * value; }}"""
BY_REFERENCE = DataRemedy(
    "by-reference",
    "a shared reference count",
    "pass it by const reference where its owner outlives the call, so that no copy updates the count",
    _bench("-k 'shared_object and shared_ptr'"),
    (
        Change(
            _working(_TABLE.format("std::shared_ptr<long>"), "sum += scaled(table, i);"),
            _working(_TABLE.format("const std::shared_ptr<long>&"), "sum += scaled(table, i);"),
            Event.SHARED_WRITES,
        ),
    ),
)

_GUARDED = """std::mutex mutex;
long count, weights[] = {3, 5};
[[gnu::noipa]] long weighed(int i) { return weights[i % 2] * i; }"""
_PARTS = "std::mutex mutex;\nstruct alignas(64) Part { std::mutex mutex; long count; } parts[THREADS];"
_ADD_TO_PART = "std::lock_guard held({}); parts[thread].count += next(i);"
_ALL_PARTS = "parts[0].count + parts[1].count"
SHORTER_HOLD = DataRemedy(
    "shorter-hold",
    "a contended mutex",
    "move work that needs no lock out from under it, or give each independent part of the data its own lock",
    _bench("-k 'shared_object and (mutex or lock)'"),
    (
        Change(
            _working(_GUARDED, "std::lock_guard held(mutex); count += weighed(i);", total="count"),
            _working(_GUARDED, "long more = weighed(i); std::lock_guard held(mutex); count += more;", total="count"),
            Event.CALLS_UNDER_LOCK,
        ),
        Change(
            _working(_PARTS, _ADD_TO_PART.format("mutex"), total=_ALL_PARTS),
            _working(_PARTS, _ADD_TO_PART.format("parts[thread].mutex"), total=_ALL_PARTS),
            Event.SHARED_WRITES,
        ),
    ),
)

# The numbers differ, so the result is one that any fair generator gives: the faces that a die has shown.
_ROLL = "sum |= 1 << {} % 6;"
OWN_GENERATOR = DataRemedy(
    "own-generator",
    "the lock inside rand()",
    "give each thread its own generator, such as std::mt19937, with its own seed; the numbers will differ",
    _bench("-k 'shared_object and rand'"),
    (
        Change(
            _working("", _ROLL.format("rand()")),
            _working("", _ROLL.format("generator()"), first="std::mt19937 generator(thread + 1);"),
            Event.RAND_CALLS,
        ),
    ),
)


def _reusing(size: int, removes: Event) -> Change:
    take, use = f"long* block = (long*)malloc({size});", "fill(block, i); sum += *block;"
    return Change(
        _working("", f"{take} {use} free(block);"), _working("", use, first=take, last="free(block);"), removes
    )


_REUSE = _reusing(4096, Event.ALLOCATIONS)
_ONE_ARENA = _REUSE.before._replace(environment=(("MALLOC_ARENA_MAX", "1"),))
REUSE_BLOCK = DataRemedy(
    "reuse-block",
    "frequent allocation, or the lock inside malloc",
    "allocate once in each thread and reuse the block; if MALLOC_ARENA_MAX is set below the thread count, unset it",
    _bench("-k 'host_memory and not touch' --axis backend=cpu --axis bytes=64,4096"),
    (_REUSE, Change(_ONE_ARENA, _REUSE.before, Event.SHARED_ARENAS)),
)

KEEP_PAGES = DataRemedy(
    "keep-pages",
    "page faults",
    "if the buffer is freed and allocated again, keep it instead, so that its pages are faulted in only once",
    _bench("-k 'host_memory and touch' --axis bytes=67108864 --axis threads=1"),
    (_reusing(64 << 20, Event.PAGE_FAULTS),),  # glibc maps a block of this size afresh every time
)

_BARRIERS = """long work(int thread) {
long sum = 0;
for (int i = 0; i < BARRIERS; ++i) {
  if (thread == 0) keep_busy();
  sum += next(i);
#pragma omp barrier
}
return sum;
}
long total() { return 0; }"""
KEEP_SPINNING = DataRemedy(
    "keep-spinning",
    "sleeping at OpenMP barriers",
    "if each thread has a core to itself, set OMP_WAIT_POLICY=active; waiting threads then keep their cores busy",
    None,
    (
        Change(
            Program(_BARRIERS, (("OMP_WAIT_POLICY", "passive"),)),
            Program(_BARRIERS, (("OMP_WAIT_POLICY", "active"),)),
            Event.SLEEPS,
        ),
    ),
)

_SHARED_LOOP = """long work(int thread) {{
long sum = 0;
#pragma omp for schedule({})
for (int i = 0; i < STEPS; ++i) sum += next(i);
return sum;
}}
long total() {{ return 0; }}"""
LARGER_CHUNKS = DataRemedy(
    "larger-chunks",
    "an OpenMP loop with many small chunks",
    "give it a larger chunk, as in schedule(dynamic, 100), or schedule(static) if its iterations take equally long",
    _bench("-k 'shared_object and counter'"),
    tuple(
        Change(Program(_SHARED_LOOP.format("dynamic")), Program(_SHARED_LOOP.format(schedule)), Event.CHUNKS)
        for schedule in ("dynamic, 100", "static")
    ),
)

_AT = "long at(const long* values, int i) { return values[i % 2]; }"
_VALUES, _SUM_AT = "long values[] = {3, 5};", "sum += at(values, i);"
INLINE_AGAIN = DataRemedy(
    "inline-again",
    "a call that is no longer inlined",
    "define the function in its header, as `[[gnu::always_inline]] inline`",
    None,
    (
        Change(
            _working(f"{_VALUES}\nlong at(const long* values, int i);", _SUM_AT)._replace(elsewhere=_AT),
            _working(f"{_VALUES}\n[[gnu::always_inline]] inline {_AT}", _SUM_AT),
            Event.CALLS,
        ),
    ),
)

DATA_REMEDIES = (
    FIELDS_APART,
    FIELDS_PADDED,
    SLOTS_APART,
    BLOCKS_APART,
    OWN_COUNTER,
    BY_REFERENCE,
    SHORTER_HOLD,
    OWN_GENERATOR,
    REUSE_BLOCK,
    KEEP_PAGES,
    KEEP_SPINNING,
    LARGER_CHUNKS,
    INLINE_AGAIN,
)
