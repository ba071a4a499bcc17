"""The page in real Chromium."""

from dataclasses import replace

import pytest
from builders import assert_rows_in_view, default_run, run_of, timed, untimed, written

from atomics.cli.report import command
from atomics.model import Code

HOSTILE = [
    "</script><script>window.ran=1</script>",
    '"><img src=x onerror=window.ran=1>',
    "--></svg></style><b id=planted>",
    "{{ 7*7 }} $\\oops{$ &amp; 日本",
]


def saved(folder, *runs):
    command([str(written(folder / f"{index}.json", run)) for index, run in enumerate(runs)], folder / "page.html")
    return (folder / "page.html").as_uri()


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """From 1 ns to 2 µs, in no order."""
    cases = [timed(f"case{n}", n * 1e-9, noise=0, processes=2, rounds=1) for n in sorted(range(1, 2001), key=str)]
    return saved(tmp_path_factory.mktemp("many"), run_of(untimed("absent"), *cases))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    def run(seconds, text):
        cases = [replace(timed(name, seconds), code=Code("sass", None, text), warnings=[name]) for name in HOSTILE]
        facts = {"hardware": {"cpu": text}, "environment": {text: "x" * 300}}
        return run_of(*cases, untimed("f", "failed", text), **facts, settings={"command": f"atomics run {text}"})

    return saved(tmp_path_factory.mktemp("hostile"), run(1e-8, HOSTILE[0]), run(1e-8, ""), run(3e-8, HOSTILE[1]))


@pytest.fixture
def visit(browser):
    """Every visit also checks that the page fetched nothing and logged no error."""
    strays, pages = [], []

    def opened(url, **options):
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("request", lambda sent: sent.url == url or sent.url.startswith("data:") or strays.append(sent.url))
        page.on("console", lambda message: strays.append(message.text))
        page.on("pageerror", lambda error: strays.append(error))
        page.goto(url)
        return page

    yield opened
    for page in pages:
        page.close()
    assert strays == []


def cases(page):
    return page.locator("#cases tbody").evaluate(
        "body => [...body.rows].filter(row => row.checkVisibility()).map(row => row.cells[0].textContent)"
    )


def test_times_sort_across_units_with_gaps_last(visit, many):
    page = visit(many)
    time = page.locator("#cases th", has_text="time")
    time.click()
    order = cases(page)
    assert order[:999] == [f"case{n}" for n in range(1, 1000)]
    assert order[-1] == "absent"
    time.locator("button").press("Enter")
    assert cases(page)[-3:] == ["case2", "case1", "absent"]
    page.locator("#cases th", has_text="case").click()
    assert cases(page) == ["absent", *(f"case{n}" for n in range(1, 2001))]


def test_a_filter_keeps_rows_with_every_word(visit, many):
    page = visit(many)
    page.fill("#cases input", "CASE200 µs")
    assert cases(page) == ["case2000"]
    assert page.inner_text("#cases output") == "1 of 2,001 rows"
    page.fill("#cases input", ".*(")
    assert cases(page) == []
    page.fill("#cases input", "")
    assert len(cases(page)) == 2001


def test_hostile_text_stays_text_even_without_the_security_policy(visit, hostile):
    page = visit(hostile, bypass_csp=True)
    assert set(HOSTILE) <= set(cases(page))
    assert HOSTILE[1] in page.inner_text("pre.diff")
    assert page.evaluate("[window.ran ?? 0, document.scripts.length, document.querySelectorAll('b').length]") == [
        0,
        1,
        0,
    ]
    assert set(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")) == {True}


@pytest.mark.parametrize(("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(20, 20, 20)")])
def test_a_narrow_window_never_scrolls_sideways(visit, hostile, scheme, paper):
    page = visit(hostile, color_scheme=scheme, viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper


def test_it_reads_without_scripts(visit, hostile):
    page = visit(hostile, java_script_enabled=False)
    assert page.inner_text("h1").startswith("Slower")
    assert page.is_visible("#cases table")
    assert not page.is_visible("#cases input")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("whole"), default_run())


@pytest.mark.parametrize(
    ("typed", "kept", "dropped"),
    [("1 MiB", "bytes1048576", "bytes1073741824"), ("us sync", "cuda-sync", "cuda-async-bytes256]")],
)
def test_the_filter_takes_what_the_page_shows(visit, whole, typed, kept, dropped):
    page = visit(whole)
    assert page.inner_text("#cases output") == ""
    page.fill("#cases input", typed)
    assert kept in " ".join(cases(page))
    assert dropped not in " ".join(cases(page))


def test_the_filter_ignores_separators_and_follows_a_restored_text(visit, whole):
    page = visit(whole)
    table = page.locator("#summary .table", has_text="4,096").first
    table.locator("input").evaluate("input => { input.value = '4096'; dispatchEvent(new Event('pageshow')); }")
    table.locator("output", has_text=" of ").wait_for()
    rows = table.locator("tbody tr:visible").all_inner_texts()
    assert rows and all("4,096" in row for row in rows)


def test_rows_keep_their_names_and_values_in_view(visit, whole, tmp_path):
    for url in (whole, saved(tmp_path, default_run(), default_run(1))):
        for media, width in (("screen", 390), ("print", 720)):
            page = visit(url, viewport={"width": width, "height": 800})
            page.emulate_media(media=media)
            assert_rows_in_view(page, width)
