"""A scan: first the sites that miss an instruction, by source line, then what else it holds and what was not read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from atomics.model import Measurement, Run, Value
from atomics.model.sites import BINARY, Site, SiteMechanism
from atomics.report.blocks import Block, Content, Lines, Listing, Table
from atomics.report.grouping import grouped
from atomics.report.units import ABSENT, counted
from atomics.store.sites import SITE_COLUMNS, site_rows

MISSED_ROWS, OTHER_ROWS, SELECTED_ROWS, NAMED = 12, 5, 200, 4
MECHANISMS: tuple[SiteMechanism, ...] = ("native", "cas", "lock", "fence", "library")
SLOW = ("cas", "lock", "library")
WORDS = {"cas": "CAS loop", "library": "library call"}


class Placed(NamedTuple):
    """A site, with its function's case."""

    owner: Measurement
    site: Site

    @property
    def function(self) -> str:
        return self.owner.case.id.rpartition(" [")[0]

    @property
    def is_toolkits(self) -> bool:
        """Linked into every program, and nothing that its author can change."""
        return self.function.startswith(("libcudart_static_", "__aarch64_"))


def scan_content(run: Run, *, code: bool = False, rows: int = MISSED_ROWS) -> Content:
    more = ["code"] * code

    def document() -> dict[str, object]:
        unread = [{**each.case.params, "reason": each.reason} for each in _unread(run)]
        linked = [{"name": each.id, **each.params} for each in run.linked]
        return {"sites": list(site_rows(run, *more)), "unread": unread, "linked": linked, "created": run.created}

    def table() -> Iterator[list[Value]]:
        yield from ([*row.values()] for row in site_rows(run, *more))
        for each in _unread(run):
            row = {**each.case.params, "mechanism": "unread", "remedy": each.reason}
            yield [row.get(column) for column in (*SITE_COLUMNS, *more)]

    blocks = (lambda: _loops(run)) if code else (lambda: scan_blocks(run, rows))
    return Content(blocks, document, lambda: ([*SITE_COLUMNS, *more], table()))


def scan_blocks(run: Run, rows: int = MISSED_ROWS) -> list[Block]:
    blocks: list[Block] = [_heading(run), *(_table(*each) for each in _lists(run, rows))]
    if sites := _sites(run):
        counts = {arch: Counter(p.site.mechanism for p in own) for arch, own in grouped(sites, _arch).items()}
        columns = [each for each in MECHANISMS if any(each in own for own in counts.values())]
        cells = [[arch, *(f"{own[each]:,}" for each in columns)] for arch, own in counts.items()]
        blocks.append(Table("All sites", ["arch", *columns], cells, range(1, len(columns) + 1)))
    if lines := unread_lines(run):
        blocks.append(Lines("Not read, so not known to be clean", lines, "bold yellow"))
    if linked := [each.id for each in run.linked]:
        blocks.append(Lines("Linked, and not scanned; --follow scans these too", [", ".join(linked)]))
    return blocks


def unread_lines(run: Run) -> list[str]:
    return [
        f"{_some(each.case.id for each in own)}: {why}"
        for why, own in grouped(_unread(run), lambda m: m.reason).items()
    ]


def described(site: Site) -> str:
    """Such as "CAS loop: add, 64-bit integer"."""
    kind = " real" if site.real else " integer" if site.op and site.op not in ("exchange", "compare_exchange") else ""
    parts = (
        site.op,
        site.bits and f"{f'{site.parts} × ' * (site.parts > 1)}{site.bits // site.parts}-bit{kind}",
        site.memory == "shared" and "shared memory",
    )
    scope = (
        site.scope and (site.mechanism == "fence" or (site.memory and site.scope == "system")) and f"{site.scope} scope"
    )
    details = ", ".join(str(part) for part in (*parts, scope) if part)
    return WORDS.get(site.mechanism, site.mechanism) + (f": {details}" if details else "")


def _sites(run: Run) -> list[Placed]:
    return [Placed(each, site) for each in run.measurements for site in each.sites]


def _unread(run: Run) -> list[Measurement]:
    return [each for each in run.measurements if each.status == "failed"]


def _arch(placed: Placed) -> str:
    return str(placed.owner.case.params.get("arch"))


def _heading(run: Run) -> Lines:
    sites, unread = _sites(run), _unread(run)
    missed = sum(bool(each.site.missed) for each in sites)
    binaries = (str(each.case.params.get("binary")) for each in run.measurements if each.case.family == BINARY)
    names = list(dict.fromkeys(name.partition("(")[0] for name in binaries))
    among = f"{counted(len(sites), 'site')} in {names[0] if len(names) == 1 else counted(len(names), 'file')}"
    among += f" that match {keyword!r}" if (keyword := run.settings.get("keyword")) else ""
    lines = list(dict.fromkeys(warning for each in run.measurements for warning in each.warnings))
    if unknown := sum(each.site.missed is None and not each.is_toolkits for each in sites):
        lines.append(
            f"for {counted(unknown, 'site')} the code does not tell which operation the loop, lock or call does"
        )
    slow = [each.site for each in sites if each.site.mechanism in SLOW and not each.is_toolkits]
    if slow and not any(site.source for site in slow):
        lines.append("for source lines, build with -g (nvcc: -lineinfo); that does not change the optimised code")
    if missed:
        title = f"{missed:,} of {among} {'misses' if missed == 1 else 'miss'} an instruction that the hardware has"
        return Lines(title + "; some code was not read" * bool(unread), lines, "bold red")
    if unread:
        return Lines(f"Cannot vouch: some code was not read. None is missed of {among}", lines, "bold yellow")
    if slow:
        what = "is a loop, lock or call" if len(slow) == 1 else "are loops, locks or calls"
        return Lines(f"{len(slow):,} of {among} {what}; none is known to miss an instruction", lines)
    if not _lists_all(run) and any(each.site.mechanism == "native" for each in sites):
        lines.append("`atomics scan -k native` lists the native atomics by source line")
    return Lines(f"No atomic misses an instruction that the hardware has: {among}", lines, "bold green")


def ranked_sites(run: Run) -> list[list[Placed]]:
    """Those of one source line together, the missed ones first."""
    return [own for _, groups, _ in _lists(run, MISSED_ROWS) for own in groups]


def _lists_all(run: Run) -> bool:
    """Native sites too, where the user or the samples chose among them."""
    return bool(run.settings.get("keyword")) or run.kind == "trace"


def _lists(run: Run, rows: int) -> Iterator[tuple[str, list[list[Placed]], int]]:
    """Each list's title, its rows, and how many of those to show."""
    sites, is_selected = _sites(run), _lists_all(run)
    others = [
        each
        for each in sites
        if not each.site.missed and (is_selected or (each.site.mechanism in SLOW and not each.is_toolkits))
    ]
    for title, chosen, most in (
        ("Missed: the hardware has one instruction for these", [each for each in sites if each.site.missed], rows),
        ("Other sites" if is_selected else "Other loops, locks and calls", others, OTHER_ROWS * rows // MISSED_ROWS),
    ):
        # Without a line, the instances of a template still share its name.
        groups = grouped(
            chosen, lambda p: (p.site.source or p.function.partition("<")[0], described(p.site), p.site.missed)
        )
        ranked = sorted(
            groups.values(),
            key=lambda own: (
                own[0].site.mechanism not in SLOW,
                not own[0].site.source,
                not own[0].site.remedy,
                -len(own),
            ),
        )
        if ranked:
            yield title, ranked, SELECTED_ROWS if is_selected else most


def _table(title: str, groups: list[list[Placed]], most: int) -> Table:
    shown = groups[:most]
    remedies = list(dict.fromkeys(each.site.remedy for own in shown for each in own if each.site.remedy))
    columns = {
        "source": [own[0].site.source or ABSENT for own in shown],
        "what": [described(own[0].site) for own in shown],
        "arch": [_some((_arch(each).partition(":")[0] for each in own), 2) for own in shown],
        "sites": [f"{len(own):,}" for own in shown],
        "remedy": [
            " ".join(f"({n})" for n, r in enumerate(remedies, 1) if any(p.site.remedy == r for p in own))
            for own in shown
        ],
        "function": [_some((each.function for each in own), 1) for own in shown],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) - {ABSENT, ""}}
    notes = [f"({number}) {remedy}" for number, remedy in enumerate(remedies, 1)]
    if rest := groups[most:]:
        more = f"{counted(sum(map(len, rest)), 'more site')} in {counted(len(rest), 'row')}"
        notes.append(f"and {more}; -k selects, and --format csv has them all")
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(title, list(columns), rows, [list(columns).index("sites")], notes)


def _loops(run: Run) -> Iterator[Block]:
    yield _heading(run)
    for _, groups, most in _lists(run, MISSED_ROWS):
        for first, *others in islice(groups, most):
            place = (
                f"{first.owner.case.params.get('binary')}, {_arch(first)}, {first.function} at {first.site.address:#x}"
            )
            lines = [
                place + (f"; one of {len(others) + 1:,} such sites" if others else ""),
                *filter(None, [first.site.remedy]),
            ]
            yield Listing(": ".join(filter(None, (first.site.source, described(first.site)))), lines, first.site.code)
    if lines := unread_lines(run):
        yield Lines("Not read, so not known to be clean", lines, "bold yellow")


def _some(names: Iterable[str], most: int = NAMED) -> str:
    listed = list(dict.fromkeys(names))
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if listed[most:] else "")
