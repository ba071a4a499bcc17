"""What a stack says: whose line asked for the time, and whether it is spent at a lock, in a runtime or allocating."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from atomics.codegen.names import bare
from atomics.codegen.origins import Origin, origin_in_file
from atomics.model.sites import Site
from atomics.model.trace import Activity, Function, Line, Location, Stack
from atomics.profile.ledger import shown
from atomics.profile.libraries import is_cuda, library_name

LOCKING = re.compile(
    r"(?:__GI_)?_*(?:pthread_(?:mutex|rwlock|spin)_\w*lock|lll_lock_(?:wait|wake)|mtx_(?:timed|un)?lock"
    r"|GOMP_(?:critical|critical_name|atomic)_(?:start|end)|gomp_mutex_|omp_(?:un)?set_(?:nest_)?lock"
    r"|kmpc_(?:end_)?critical|kmp_acquire_\w*lock)"
)
# A runtime gives out a loop's iterations without waiting, unless the loop is ordered.
TAKING_ITERATIONS = re.compile(r"GOMP_loop_(?!\w*ordered)\w+_next|__kmpc_dispatch_next")
# These take a mutex back on their way out, or are the runtime's own, so their locks are part of a wait.
_CONDITIONS = re.compile(r"(?:__GI_)?_*(?:pthread_cond_\w*wait|cnd_\w*wait|std::condition_variable::wait)")
_WAITING_CALL = re.compile(
    r"(?:__GI_)?_*(?:pthread_(?:barrier_wait|cond_|(?:timed|clock)?join)|cnd_|sem_|sched_yield|(?:clock_nano|nano|u)?sleep"
    r"|std::(?:condition_variable::|thread::join|this_thread::))"
)
_ALLOCATING_CALL = re.compile(
    r"(?:[mc]|re|aligned_)alloc$|free$|posix_memalign$|operator (?:new|delete)|_Z(?:n[wa]|d[la])"
)
_STATIC_CUDA = re.compile(r"_*cuda[A-Z]|libcudart_static_|_ZN6cudart")
SYSTEM_ROLES = ("system", "runtime")


class Frame(NamedTuple):
    """The user's own place in a stack."""

    depth: int
    function: str  # short; empty if it was stripped
    line: Line | None


def name_of(function: Function) -> str:
    return shown(function.name, function.symbol)


def skipped_roles(stack: Stack) -> tuple[str, ...]:
    """The roles of the code that is not the user's. An interpreter stands aside for the script that it runs."""
    has_script = any(each.function.mapping.role == "jit" for each in stack)
    return (*SYSTEM_ROLES, "interpreter") if has_script else SYSTEM_ROLES


def users_frame(stack: Stack) -> Frame | None:
    """The innermost line, inlined or called, outside the system's and the atomics libraries' code.

    Without any, it is the innermost such function.
    """
    skipped = skipped_roles(stack)
    own = [(depth, each) for depth, each in enumerate(stack) if each.function.mapping.role not in skipped]
    for depth, location in own:
        if line := next((each for each in location.lines if each.is_users), None):
            return Frame(depth, line.function, line)
    users = [(depth, each) for depth, each in own if origin_in_file(bare(each.function.name), None) == Origin.OWN]
    return next((Frame(depth, name_of(each.function), None) for depth, each in users or own), None)


def in_system(stack: Stack) -> Stack:
    """The innermost frames, as far as they lie in the system's libraries and in runtimes."""
    return tuple(takewhile(lambda each: each.function.mapping.role in SYSTEM_ROLES, stack))


def entry_of(stack: Stack) -> str:
    """The function of the system or of a runtime that the program called, such as `rand`. Empty if there is none."""
    if not (inside := in_system(stack)):
        return ""
    if len(inside) < len(stack) and (callee := stack[len(inside)].callee):
        # After several jumps in a row the callee is the program's own function, and holds no lock inside.
        called = inside[-1].function.symbol.lstrip("_")
        return called if called.startswith("pthread_mutex_") and not callee.startswith(("pthread_", "__")) else callee
    named = [each.function for each in inside if each.function.symbol]
    if len(inside) == len(stack):  # the outermost frames then only started the thread
        named = named[:1]
    return name_of(named[-1]) if named else library_name(inside[0].function.mapping.path)


def runtime_of(stack: Stack) -> str | None:
    """The library that spins or sleeps here, itself or through the C library."""
    paths = [each.function.mapping.path for each in in_system(stack) if each.function.mapping.role == "runtime"]
    return library_name(paths[-1]) if paths else None


def is_in_cuda(stack: Stack) -> bool:
    inside = in_system(stack)
    in_library = any(is_cuda(each.function.mapping.path) for each in inside)
    return in_library or any(map(is_static_cuda, stack[len(inside) : len(inside) + 1]))


def is_starting_cuda(stack: Stack) -> bool:
    return any(each.function.symbol == "cuInit" for each in stack)


def is_static_cuda(location: Location) -> bool:
    """Whether it lies in the runtime that nvcc links into a program, which has no lines."""
    return not location.lines and bool(_STATIC_CUDA.match(location.function.symbol))


def is_at_lock(stack: Stack) -> bool:
    """Whether it takes, frees or waits for a lock of the program's, or one inside the C library."""
    if runtime_of(stack):  # a runtime's own locks are part of its waiting
        return bool(LOCKING.match(entry_of(stack)))
    names = list(_names(stack[: len(in_system(stack)) + 2]))  # a program that is linked statically holds them itself
    return any(map(LOCKING.match, names)) and not any(map(_CONDITIONS.match, names))


def is_wait(activity: Activity, stack: Stack) -> bool:
    """Whether the thread only waits for others or for the world outside, or wakes others. A lock is not such a wait."""
    entry = entry_of(stack)
    may_spin = runtime_of(stack) and not TAKING_ITERATIONS.match(entry)
    is_idle = activity == "asleep" or may_spin or _WAITING_CALL.match(entry)
    return bool(is_idle) and not is_at_lock(stack)


def is_allocating(stack: Stack) -> bool:
    if runtime_of(stack):
        return False
    return any(each.function.is_allocator for each in stack) or bool(_ALLOCATING_CALL.match(entry_of(stack)))


def site_of(stack: Stack) -> Site | None:
    """The atomic or fence that the time is spent at. For one in libatomic or a runtime, that is the program's call."""
    for location in reversed(stack[: len(in_system(stack)) + 1]):
        if location.site and (location is stack[0] or location.callee):
            return location.site
    return stack[1].site if stack[1:] and stack[1].callee else None  # a helper that was linked in, as on AArch64


def _names(stack: Stack) -> Iterator[str]:
    for depth, location in enumerate(stack):
        yield location.function.symbol
        if depth and location.callee:
            yield location.callee


def source_of(location: Location) -> str | None:
    """The user's line among those that were inlined here, or else the outermost."""
    line = next((each for each in location.lines if each.is_users), location.lines[-1] if location.lines else None)
    return str(line) if line else None
