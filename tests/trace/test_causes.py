"""Calls, locks, memory, waiting and plain work as causes, on made-up samples."""

import pytest
from traces import ADD, GUARD, at, causes, function, in_libc, spent, traced

from atomics.analysis.causes import costs
from atomics.model.causes import Place, Setting
from atomics.model.sites import Site
from atomics.model.trace import THROUGH_A_POINTER, Access, Data, Line
from atomics.profile.clock import division
from atomics.profile.libraries import is_library, is_runtime


@pytest.mark.parametrize(("crowded", "kinds"), [(0, []), (9, ["waiting"])])
def test_waiting_for_a_processor_explains_other_executions_only_if_the_threads_crowd_one(crowded, kinds):
    base, new = traced(), traced(spent(0.3, activity="ready")._replace(times=crowded))
    new.measurements[0].counters["traced seconds"] = 0.5
    assert [each.kind for each in causes(base, new)] == kinds


def test_the_line_that_rose_is_found_after_lines_were_added_above():
    solve = function("solve")
    base = traced(spent(0.5, at(solve, 20)), spent(0.05, at(solve, 25)), spent(0.1, at(solve, 27)))
    new = traced(spent(0.5, at(solve, 23)), spent(0.35, at(solve, 28)), spent(0.1, at(solve, 30)))
    assert [each.place.source for each in causes(base, new)] == ["app.cpp:28"]


def test_a_renamed_function_is_no_cause():
    base = traced(spent(0.6, at(function("step"), 20)), spent(0.1, at(function("relax"), 40)))
    new = traced(spent(0.6, at(function("advance"), 22)), spent(0.4, at(function("relax"), 42)))
    assert [each.place.function for each in causes(base, new)] == ["relax"]


def test_a_function_that_is_no_longer_inlined_is_a_call():
    inlined = (Line("is_tracking", "app.cpp", 5, True),)
    base = traced(spent(0.1, at(function("tally"), 30, inlined=inlined)))
    caller = function("tally", calls=["is_tracking"])
    through = at(function("is_tracking"), 5), at(caller, 30, callee="is_tracking")
    (cause,) = causes(base, traced(spent(0.3, *through), spent(0.1, at(caller, 30))))
    assert (cause.kind, cause.was_inlined, cause.place) == ("call", True, Place("tally", "app.cpp:30"))
    assert cause.seconds == pytest.approx(0.3)


@pytest.mark.parametrize(("rising_line", "kind"), [(30, "call"), (40, "work")])
def test_a_tiny_callee_is_the_cause_only_if_the_line_of_its_call_rose(rising_line, kind):
    base = traced(spent(0.1, at(function("gather"), 30)), spent(0.1, at(function("gather"), 40)))
    caller = function("gather", calls=["is_tracking"])
    through = spent(0.004, at(function("is_tracking"), 5), at(caller, 30, callee="is_tracking"))
    new = traced(through, *(spent(0.3 if line == rising_line else 0.1, at(caller, line)) for line in (30, 40)))
    (cause,) = causes(base, new)
    assert (cause.kind, cause.place.source) == (kind, f"app.cpp:{rising_line}")


def test_a_library_function_with_a_long_name_is_not_the_users():
    helper = function(f"desul::exchange<{', '.join(['desul::MemoryOrderRelaxed'] * 4)}>", sites=[ADD])
    helper.symbol = "_Zhelper"
    (cause,) = costs(traced(spent(9, at(helper, site=ADD), at(function("deposit")))))
    assert cause.place.function == "deposit"


def test_a_call_that_became_virtual_is_a_call():
    total = function("total", calls=[THROUGH_A_POINTER])
    base = traced(spent(0.1, at(total, 30, inlined=(Line("area", "app.cpp", 5, True),))))
    (cause,) = causes(
        base, traced(spent(0.3, at(function("Square::area"), 5), at(total, 30)), spent(0.1, at(total, 30)))
    )
    assert (cause.kind, cause.is_indirect, cause.place.source) == ("call", True, "app.cpp:30")


def test_a_call_that_was_there_is_more_work_on_its_line():
    def side(seconds):
        return traced(
            spent(seconds, in_libc("__memmove_avx"), at(function("pack", calls=["memcpy"]), 7, callee="memcpy"))
        )

    (cause,) = causes(side(0.05), side(0.5))
    assert (cause.kind, cause.inside, cause.place.source) == ("work", "memcpy", "app.cpp:7")


def test_sleep_at_a_mutex_names_the_lock_the_waiter_and_the_holder():
    append, checksum = function("append", calls=["pthread_mutex_lock", "checksum"]), at(function("checksum"), 5)
    waiting = in_libc("__lll_lock_wait"), in_libc("pthread_mutex_lock"), at(append, 12, callee="pthread_mutex_lock")
    working = checksum, at(append, 14, callee="checksum")
    new = traced(
        spent(0.3, *working, threads=2),
        spent(0.3, *waiting, activity="asleep", threads=2, access=GUARD),
        spent(0, *working, activity="holding", access=GUARD, times=50),
    )
    for found in (causes(traced(spent(0.3, *working, threads=2)), new), costs(new)):
        lock = next(each for each in found if each.kind == "lock")
        assert (lock.data, lock.place.source, lock.holder) == (("guard",), "app.cpp:12", "app.cpp:14")


def test_a_lock_is_not_moved_to_a_caller_that_takes_another():
    word = Site(5, "lock")
    inside = at(function("pthread_mutex_lock", "/usr/lib/libc.so.6", sites=[word]), site=word)
    append, work = (function(name, calls=["pthread_mutex_lock", "append"]) for name in ("append", "work"))
    other = spent(0.001, inside, at(work, 18, callee="pthread_mutex_lock"))
    waiting = spent(0.3, inside, at(append, 12, callee="pthread_mutex_lock"), at(work, 18), activity="asleep")
    assert [each.place.source for each in causes(traced(other), traced(waiting))] == ["app.cpp:12"]


def test_work_that_a_lock_made_serial_is_the_locks():
    append = function("append", calls=["pthread_mutex_lock", "checksum"])
    waiting = in_libc("pthread_mutex_lock"), at(append, 12, callee="pthread_mutex_lock")
    working = at(function("checksum"), 5), at(append, 14, callee="checksum")
    new = traced(spent(0.5, *working, threads=1.2), spent(0.1, *waiting, activity="asleep", threads=2, access=GUARD))
    (cause,) = causes(traced(spent(0.3, *working, threads=2)), new)
    assert (cause.kind, cause.seconds) == ("lock", pytest.approx(0.3))


def test_the_allocators_lock_is_told_from_its_work():
    caller = at(function("walk", calls=["malloc"]), 12, callee="malloc")
    inside = in_libc("malloc", is_allocator=True), caller
    base = traced(spent(0.1, *inside))
    assert [each.kind for each in causes(base, traced(spent(0.5, *inside)))] == ["allocation"]
    asleep = spent(0.3, in_libc("__lll_lock_wait_private"), *inside, activity="asleep")
    (cause,) = causes(base, traced(spent(0.2, *inside), asleep, environment={"$MALLOC_ARENA_MAX": "1"}))
    assert (cause.kind, cause.in_allocator, cause.settings) == ("lock", True, (Setting("MALLOC_ARENA_MAX", None, "1"),))


def test_page_faults_are_booked_to_the_line_that_touches():
    fill = at(function("fill"), 33)
    base = traced(spent(0.02, fill, activity="faulting", times=10_000))
    (cause,) = causes(base, traced(spent(0.4, fill, activity="faulting", times=200_000)))
    assert (cause.kind, cause.place.source, round(cause.counts.after)) == ("page-faults", "app.cpp:33", 200_000)


def test_sleep_in_openmp_names_the_setting():
    barrier = at(function("", "/usr/lib/libgomp.so.1")), at(function("solve"), 50, callee="GOMP_parallel")
    new = traced(spent(0.4, *barrier, activity="asleep"), environment={"$OMP_WAIT_POLICY": "passive"})
    (cause,) = causes(traced(spent(0.01, *barrier)), new)
    assert (cause.kind, cause.runtime, cause.place.source) == ("waiting", "libgomp", "app.cpp:50")
    assert cause.settings == (Setting("OMP_WAIT_POLICY", None, "passive"),)


def in_loop(region, clock, *taking, threads=2):
    """The body of an OpenMP loop, and the time in the runtime's function that gives it iterations."""
    body, libgomp = function("body", calls=taking), at(function("", "/usr/lib/libgomp.so.1"))
    outer = libgomp, at(function("solve", calls=[region]), 50, callee=region)
    inside = (spent(clock, libgomp, at(body, 51, callee=each), *outer, threads=threads) for each in taking)
    return spent(0.1, at(body, 52), *outer, threads=threads), *inside


@pytest.mark.parametrize(
    ("taking", "threads", "kind"),
    [
        ("GOMP_loop_nonmonotonic_dynamic_next", 2, "contention"),
        ("__kmpc_dispatch_next_4", 2, "contention"),
        ("GOMP_loop_nonmonotonic_dynamic_next", 1, "call"),
        ("GOMP_loop_ordered_dynamic_next", 2, "waiting"),
    ],
)
def test_taking_a_loops_iterations_is_no_wait_and_no_fault_of_the_region(taking, threads, kind):
    base = traced(*in_loop("GOMP_parallel", 0, threads=threads))
    new = traced(*in_loop("GOMP_parallel_loop_dynamic", 0.8, taking, threads=threads))
    (cause,) = causes(base, new)
    assert (cause.kind, cause.place.source, cause.seconds) == (kind, "app.cpp:51", pytest.approx(0.8))


def test_data_under_a_librarys_own_lock_is_not_for_the_user_to_pad():
    caller = at(function("log", calls=["fprintf"]), 8, callee="fprintf")
    stream = Data("heap", "", 472, (at(function("open_log"), 4),))
    flags, count = (Access(stream, offset, "", 8, offset > 0, offset, 0, 64, False) for offset in (0, 8))
    new = traced(
        *(spent(0.2, in_libc("vfprintf"), caller, threads=2, access=each) for each in (flags, count)),
        spent(0.3, in_libc("__lll_lock_wait_private"), caller, activity="asleep"),
    )
    (cause,) = causes(traced(spent(0.1, in_libc("vfprintf"), caller, threads=2)), new)
    assert (cause.kind, cause.entry, cause.seconds) == ("lock", "fprintf", pytest.approx(0.6))


@pytest.mark.parametrize("crowding", [0, 0.25])
def test_the_same_work_on_fewer_threads_is_not_more_work(crowding):
    def side(clock, threads):
        ready = spent(crowding * (clock + 0.2), activity="ready")
        return traced(spent(clock, at(function("solve"), 50), threads=threads), ready)

    (cause,) = causes(side(0.2, 4), side(0.8, 1))
    assert (cause.kind, cause.threads[1:]) == ("waiting", pytest.approx((4, 1)))


def test_a_busy_machine_stretches_the_cause_and_is_not_one_itself():
    def side(seconds):
        return traced(spent(seconds, at(function("relax"), 20)), spent(seconds + 0.2, activity="ready"))

    (cause,) = causes(side(0.1), side(0.5))
    assert (cause.kind, cause.seconds) == ("work", pytest.approx(0.8))


def test_another_build_of_a_library_without_lines_is_the_cause():
    def side(seconds, digest):
        rows = [
            spent(seconds / 4, at(function(f"f{n}", "/usr/lib/libz.so.1")), at(function("pack"), 7)) for n in range(4)
        ]
        return traced(*rows, environment={"library libz": f"libz.so.1 {digest}"})

    assert [each.kind for each in causes(side(0.1, "aa"), side(0.5, "bb"))] == ["library"]
    assert [each.kind for each in causes(side(0.1, "aa"), side(0.5, "aa"))] == ["work"]


def test_time_that_only_moved_has_no_cause():
    first, second = at(function("first"), 3), at(function("second"), 8)
    assert not causes(traced(spent(0.1, first), spent(0.5, second)), traced(spent(0.5, first), spent(0.1, second)))


def test_the_parts_add_up_to_the_clock_whatever_the_threads():
    main = function("main")
    run = traced(spent(0.3, at(main, 3), threads=8, kernel="axpy"), spent(0.1, at(main, 9), threads=2))
    found = division(run)
    assert found.parts == pytest.approx({"kernel axpy": 0.3, "function innocent": 0.2, "function main": 0.1})
    assert found.remainder == 0


def test_overloads_are_two_parts():
    def overload(symbol, name):
        made = function(symbol)
        made.name = name
        return at(made, 3)

    run = traced(spent(0.1, overload("_Z3sumi", "sum(int)")), spent(0.3, overload("_Z3sumd", "sum(double)")))
    assert sorted(round(each.seconds, 2) for each in run.measurements if "sum" in each.case.id) == [0.1, 0.3]


def test_a_file_is_known_by_its_own_name():
    assert not is_library("/home/j.song/app")
    assert (is_runtime("/opt/libmpisolver.so"), is_runtime("/usr/lib/libmpi.so.40")) == (False, True)


@pytest.mark.parametrize(("caller", "finding"), [("step", "beside contention"), ("other", "plain")])
def test_work_in_the_caller_of_a_contended_store_is_not_called_innocent(caller, finding):
    def side(in_step, in_note, access=None):
        store = spent(in_note, at(function("note"), 12), at(function(caller), 15), threads=2, access=access)
        return traced(spent(in_step, at(function("step"), 15), threads=2), store)

    contended = GUARD._replace(line_bytes=64, same_bytes=True)
    found = causes(side(0.1, 0.1), side(0.6, 0.7, contended))
    assert [each.kind for each in found] == ["contention", "work"]
    assert found[1].finding == finding
