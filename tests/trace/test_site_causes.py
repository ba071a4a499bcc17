"""Atomics and fences as causes, on made-up samples."""

from dataclasses import replace

import pytest
from traces import ADD, GUARD, at, causes, function, spent, traced

from atomics.analysis.causes.advice import advice_for, bench_of
from atomics.analysis.compare import compare
from atomics.codegen.remedies.data import OWN_COUNTER
from atomics.model.causes import Place
from atomics.model.sites import Site
from atomics.model.trace import Access, Data, Line
from atomics.report.views.comparisons import conclusion

LOOP = Site(2, "cas", "add", 32, source="app.cpp:11", remedy="call fetch_add")
FENCE = Site(3, "fence", source="app.cpp:9")
IN_HEADER = (Line("fetch_add", "/usr/include/c++/12/bits/atomic_base.h", 618, False),)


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


def test_the_bench_for_a_real_add_on_the_host_has_an_integer_beside_it():
    assert "dtype=int64,float64" in bench_of(Site(0, "cas", "add", 64, real=True, missed=False), on_gpu=False)
