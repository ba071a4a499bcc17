"""The manual's links, and what it quotes from the checkout. `.ci/examples` runs its commands."""

import re
from pathlib import Path
from typing import get_args

import pytest

import atomics as package
from atomics.model.causes import CauseKind

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """GitHub's names for the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    return [link for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose) if "://" not in link]


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links_of(page) if not leads_somewhere(link, page)] == []


def test_the_readme_links_to_every_page():
    linked = {CHECKOUT / link.partition("#")[0] for link in links_of(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


def test_the_pages_that_code_names_exist():
    named = {
        link
        for folder in ("atomics", "benches", "examples", "scripts", "tests")
        for suffix in ("py", "c", "h", "cpp", "cu", "cuh", "j2", "sh")
        for source in (CHECKOUT / folder).rglob(f"*.{suffix}")
        for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", source.read_text())
    }
    assert "docs/api.md" in named
    assert [link for link in named if not leads_somewhere(link, PAGES[0])] == []


def test_the_readmes_table_is_the_reference_runs(atomics):
    table = PAGES[0].read_text().partition("```text\n")[2].partition("```")[0].splitlines()
    shown = atomics("show", CHECKOUT / "results/reference/h200.json", "--summary").stdout.splitlines()
    assert len(table) > 2
    assert [row for row in table if row.split() not in [line.split() for line in shown]] == []


def test_the_table_of_causes_has_every_kind():
    table = (CHECKOUT / "docs/tracing.md").read_text().partition("## The kinds of cause")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `([\w-]+)`", table, flags=re.MULTILINE)) == set(get_args(CauseKind))


def test_the_api_page_has_every_public_name():
    page = (CHECKOUT / "docs/api.md").read_text()
    assert [name for name in package.__all__ if f"| `{name}(" not in page] == []
