"""Each detector, on made-up samples."""

from dataclasses import replace

import pytest
from traces import at, function, in_libc, spent, traced

from atomics.analysis.causes import costs
from atomics.analysis.causes.advice import advice_for, bench_of
from atomics.analysis.compare import compare
from atomics.codegen.remedies.data import OWN_COUNTER
from atomics.model.causes import Place, Setting
from atomics.model.sites import Site
from atomics.model.trace import THROUGH_A_POINTER, Access, Data, Line
from atomics.profile.clock import division
from atomics.profile.libraries import is_library, is_runtime
from atomics.report.views.comparisons import conclusion

ADD = Site(1, "native", "add", 32, source="app.cpp:11")
LOOP = Site(2, "cas", "add", 32, source="app.cpp:11", remedy="call fetch_add")
FENCE = Site(3, "fence", source="app.cpp:9")
GUARD = Access(Data("global", "guard", 40), 0, "guard", 4, True, 0x4000)
IN_HEADER = (Line("fetch_add", "/usr/include/c++/12/bits/atomic_base.h", 618, False),)


def causes(base, new):
    return compare(base, new).causes


def test_only_the_site_that_holds_samples_is_named():
    old, new = function("tally"), function("tally", sites=[FENCE, ADD])
    comparison = compare(traced(spent(0.05, at(old, 13))), traced(spent(0.6, at(new, 11, site=ADD, inlined=IN_HEADER))))
    (cause,) = comparison.causes
    assert (cause.kind, cause.change, cause.sites, cause.place) == ("site", "new", (ADD,), Place("tally", "app.cpp:11"))
    assert cause.seconds == pytest.approx(0.55)
    assert conclusion(comparison).lines == [
        "+550 ms  new native at app.cpp:11 (32-bit add) in tally",
        "the causes explain 100% of the change",
    ]


@pytest.mark.parametrize(
    ("fields", "same_bytes", "data"),
    [
        (["stats.rays"], True, ("stats.rays",)),
        (["stats[0]", "stats[1]"], True, ("stats",)),
        (["stats.rays"], False, ()),
    ],
)
def test_a_new_atomic_names_the_data_that_threads_contend_for(fields, same_bytes, data):
    new = at(function("tally", sites=[ADD]), 11, site=ADD)
    accesses = [Access(Data("global", "stats", 16), 0, each, 4, True, 0, 0, 64, same_bytes) for each in fields]
    rows = (spent(0.6 / len(accesses), new, threads=2, access=each) for each in accesses)
    (cause,) = causes(traced(spent(0.05, at(function("tally"), 13))), traced(*rows))
    assert (cause.kind, cause.data) == ("site", data)
    assert advice_for(cause).remedy == (OWN_COUNTER.advice if data else None)


@pytest.mark.parametrize("wrapped_side", [0, 1])
def test_an_atomic_is_not_new_because_a_wrapper_came_or_went(wrapped_side):
    def side(number, seconds):
        wrapper = (Line("Counter::bump", "app.cpp", 3, True),) if number == wrapped_side else ()
        places = (
            at(function(name, sites=[ADD]), 11, site=ADD, inlined=IN_HEADER + wrapper) for name in ("ask", "reply")
        )
        return traced(*(spent(seconds, each) for each in places))

    found = causes(side(0, 0.1), side(1, 0.4))
    assert [(each.kind, each.finding, each.seconds) for each in found] == [
        ("work", "unchanged", pytest.approx(0.3))
    ] * 2


def test_a_spin_lock_is_named_and_the_swap_that_freed_it_is_no_lost_atomic():
    lock, swap = Site(4, "lock", source="app.cpp:11"), Site(5, "native", "exchange", 32, source="app.cpp:14")
    old, new = function("take", sites=[lock, swap]), function("take", sites=[lock, replace(lock, address=5)])
    base = traced(spent(0.05, at(old, 11, site=lock)), spent(0.05, at(old, 14, site=swap)))
    word = GUARD._replace(line_bytes=64, same_bytes=True)
    rows = (spent(0.3, at(new, line, site=site), access=word) for line, site in zip((11, 14), new.sites, strict=True))
    (cause,) = causes(base, traced(*rows))
    assert (cause.kind, cause.data, cause.seconds) == ("lock", ("guard",), pytest.approx(0.5))


def test_a_new_atomic_is_never_called_unchanged():
    def side(growth, site):
        others = (spent(0.06 * growth, at(function(f"step{number}"), 20 + number)) for number in range(8))
        return traced(spent(0.4 * growth, at(function("tally", sites=[ADD] if site else []), 11, site=site)), *others)

    (cause,) = causes(side(1, None), side(1.2, ADD))
    assert (cause.kind, cause.finding, cause.place.source) == ("work", "unknown", "app.cpp:11")


def test_new_sites_without_samples_are_no_cause():
    old, new = function("relax"), function("relax", sites=[FENCE, ADD])
    (cause,) = causes(traced(spent(0.1, at(old, 20))), traced(spent(0.5, at(new, 20))))
    assert (cause.kind, cause.finding, cause.place.source) == ("work", "plain", "app.cpp:20")


def test_kernels_that_share_a_function_each_get_their_own_site():
    other = Site(4, "native", "add", 64, source="app.cpp:17")
    old, new = function("main"), function("main", sites=[LOOP, other])
    base = traced(spent(0.05, at(old, 11), kernel="reals"), spent(0.05, at(old, 17), kernel="counts"))
    slow = traced(
        spent(0.5, at(new, 11, site=LOOP), kernel="reals"), spent(0.3, at(new, 17, site=other), kernel="counts")
    )
    comparison = compare(base, slow)
    assert [(each.place.kernel, each.sites) for each in comparison.causes] == [("reals", (LOOP,)), ("counts", (other,))]
    assert comparison.sides["kernel counts"][1].sites == [other]


def test_a_lost_instruction_fails_even_where_the_time_stays():
    old, new = function("tally", sites=[ADD]), function("tally", sites=[LOOP])
    comparison = compare(traced(spent(0.3, at(old, 11, site=ADD))), traced(spent(0.3, at(new, 11, site=LOOP))))
    assert (comparison.exit_code, comparison.lost_native) == (1, ["function tally"])


@pytest.mark.parametrize(
    ("site", "beside", "kinds"),
    [(LOOP, 0.06, ["site"]), (LOOP, 0.3, ["work", "site"]), (ADD, 0.06, ["work"])],
)
def test_code_that_a_replaced_atomic_hid_is_not_more_work(site, beside, kinds):
    old, new = function("tally", sites=[ADD]), function("tally", sites=[site])
    base = traced(spent(0.3, at(old, 11, site=ADD)))
    found = causes(base, traced(spent(0.3, at(new, 11, site=site)), spent(beside, at(new, 10))))
    assert [each.kind for each in found] == kinds


@pytest.mark.parametrize(("seconds", "build"), [(0.005, ""), (0.1, "same")])
def test_a_native_and_a_loop_that_each_one_side_sampled_are_no_loss(seconds, build):
    first, second = function("first", sites=[ADD], build=build), function("second", sites=[LOOP], build=build)
    comparison = compare(
        traced(spent(seconds, at(first, 11, site=ADD))), traced(spent(seconds, at(second, 31, site=LOOP)))
    )
    assert (comparison.exit_code, comparison.causes) == (0, [])


@pytest.mark.parametrize(("threads", "is_contended"), [(1, False), (2, True)])
def test_a_thread_that_runs_alone_does_not_wait_for_its_lock(threads, is_contended):
    lock = Site(5, "lock", source="app.cpp:7")
    (cause,) = causes(traced(), traced(spent(0.3, at(function("push", sites=[lock]), 7, site=lock), threads=threads)))
    assert (cause.kind, cause.is_contended) == ("lock", is_contended)


@pytest.mark.parametrize(("crowded", "kinds"), [(0, []), (9, ["waiting"])])
def test_waiting_for_a_processor_explains_other_executions_only_if_the_threads_crowd_one(crowded, kinds):
    base, new = traced(), traced(spent(0.3, activity="ready")._replace(times=crowded))
    new.measurements[0].counters["traced seconds"] = 0.5
    assert [each.kind for each in causes(base, new)] == kinds


def test_an_unchanged_atomic_that_moved_down_the_file_is_not_new():
    moved = Site(1, "native", "add", 32, source="app.cpp:15")
    old, new = function("tally", sites=[ADD]), function("tally", sites=[moved])
    (cause,) = causes(traced(spent(0.1, at(old, 11, site=ADD))), traced(spent(0.5, at(new, 15, site=moved))))
    assert (cause.kind, cause.finding) == ("work", "unchanged")


def test_a_site_that_was_there_and_has_begun_to_run_is_told_from_a_new_one():
    tally = function("tally", sites=[ADD])
    (cause,) = causes(
        traced(spent(0.1, at(tally, 8))), traced(spent(0.1, at(tally, 8)), spent(0.4, at(tally, 11, site=ADD)))
    )
    assert (cause.kind, cause.change) == ("site", "began")


def test_many_functions_with_one_new_atomic_are_one_cause():
    names = [f"step{number}" for number in range(40)]
    base = traced(*(spent(0.01, at(function(name), 100 + n)) for n, name in enumerate(names)))
    rows = [(function(name, sites=[ADD]), 100 + n) for n, name in enumerate(names)]
    new = traced(*(spent(0.01, at(*each)) for each in rows), *(spent(0.01, at(*each, site=ADD)) for each in rows))
    (cause,) = causes(base, new)
    assert (cause.kind, cause.more_places, cause.seconds) == ("site", 39, pytest.approx(0.4))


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


def test_the_bench_for_a_real_add_on_the_host_has_an_integer_beside_it():
    assert "dtype=int64,float64" in bench_of(Site(0, "cas", "add", 64, real=True, missed=False), on_gpu=False)


@pytest.mark.parametrize(("caller", "finding"), [("step", "beside contention"), ("other", "plain")])
def test_work_in_the_caller_of_a_contended_store_is_not_called_innocent(caller, finding):
    def side(in_step, in_note, access=None):
        store = spent(in_note, at(function("note"), 12), at(function(caller), 15), threads=2, access=access)
        return traced(spent(in_step, at(function("step"), 15), threads=2), store)

    contended = GUARD._replace(line_bytes=64, same_bytes=True)
    found = causes(side(0.1, 0.1), side(0.6, 0.7, contended))
    assert [each.kind for each in found] == ["contention", "work"]
    assert found[1].finding == finding
