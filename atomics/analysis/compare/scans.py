"""Two scans, function by function. Only those whose sites changed become cases."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from atomics.analysis.compare.timing import Rule
from atomics.codegen.names import stable, template
from atomics.model import Case, Finding, Measurement, Run
from atomics.model.sites import BINARY, FUNCTION, SCOPES, Site
from atomics.model.targets import Target

SLOW = ("cas", "lock", "library")
STRIPPED = "the functions without names"
LINES_NAMED = 3

Key = tuple[str, str]  # an architecture, and a function's name
Operation = tuple[str | None, int | None]  # and its width


def changed_functions(base: Run, new: Run) -> tuple[Run, Run, int]:
    """The two with one case for each function that changed, and how many did not.

    A case's `reason` names the loops that appeared in other functions for the native atomics that it lost.
    """
    archs = _paired_archs(base, new)
    before, after = _by_function(base, archs), _by_function(new, {})
    # A function whose types changed has a new name, but is still an instance of the same template.
    for table, lone in ((before, before.keys() - after.keys()), (after, after.keys() - before.keys())):
        for arch, name in sorted(lone):
            functions = table.pop((arch, name))
            table[arch, template(str(functions[0].case.params["function"])) if name != STRIPPED else name] += functions
    # Where only one side was stripped, its nameless functions are those that the other side alone has.
    for table, other in ((before, after), (after, before)):
        nameless = {arch for arch, name in other.keys() - table.keys() if name == STRIPPED}
        for arch, name in sorted(key for key in table.keys() - other.keys() if key[0] in nameless):
            table[arch, STRIPPED] += table.pop((arch, name))
    pairs, unchanged = {}, 0
    for key in (key for key in before | after if key[0] in archs.values()):
        first, second = _without_equals(before.get(key, []), after.get(key, []))
        unchanged += len(after.get(key, [])) - len(second)
        if _kinds(_sites(first)) != _kinds(_sites(second)):
            pairs[key] = first, second
    sides: tuple[list[Measurement], list[Measurement]] = [], []
    gains, names = _gains(pairs), Counter[str]()
    for (arch, function), pair in pairs.items():
        named = next(each for side in pair[::-1] for each in side)
        name = f"{STRIPPED if function == STRIPPED else named.case.id.rpartition(' [')[0]} [{arch}]"
        names[name] += 1
        case = Case(name + f" #{names[name]}" * (names[name] > 1), FUNCTION, named.case.params)
        lost = _natives(_sites(pair[0])) - _natives(_sites(pair[1]))
        moved = [text for kind in lost for text in gains[arch].get(kind, [])]
        for side, own in zip(sides, pair, strict=True):
            side.append(
                Measurement(case, sites=_sites(own), reason="; ".join(dict.fromkeys(moved[:LINES_NAMED])) or None)
            )
    sides[0].extend(_not_compared(base, [arch for arch in _archs(base) if arch not in archs]))
    sides[1].extend(_not_compared(new, [arch for arch in _archs(new) if arch not in archs.values()]))
    # Two binaries without a site were still compared.
    return (
        replace(base, measurements=sides[0]),
        replace(new, measurements=sides[1]),
        unchanged or (0 if pairs else len(archs)),
    )


def judge_sites(finding: Finding, base: Measurement, new: Measurement, rule: Rule) -> None:
    """A lost instruction is slower. Other changes are only listed: it would take a timing to rank them."""
    finding.evidence, lost = changed_sites(base.sites, new.sites)
    gained = _replaced(_only_in(new.sites, base.sites), _only_in(base.sites, new.sites))
    finding.judged = True
    finding.verdict = "slower" if lost or base.reason else "faster" if gained else "inconclusive"
    if finding.verdict == "slower" and not lost:
        finding.evidence.append(str(base.reason))
    elif all(not line.startswith("new ") for line in finding.evidence) and any(
        line.startswith("native is gone") for line in finding.evidence
    ):
        finding.evidence.append("it was removed, inlined elsewhere, or is no longer atomic")
    finding.next_step = next((site.remedy for site in lost if site.remedy), None)


def changed_sites(before: list[Site], after: list[Site]) -> tuple[list[str], list[Site]]:
    """Each change in words, and the sites that stand where a native atomic stood."""
    gone, came = _only_in(before, after), _only_in(after, before)
    lost, gained = _replaced(gone, came), _replaced(came, gone)
    lines = [_said(f"native became {site.mechanism}", site, own) for site, own in _alike(lost)]
    lines += [_said(f"{site.mechanism} became native", site, own, placed=False) for site, own in _alike(gained)]
    came = [site for site in came if site not in lost and not (gained and site.mechanism == "native")]
    gone = [site for site in gone if site not in gained and not (lost and site.mechanism == "native")]
    for site in list(came):
        if twin := next((each for each in gone if _kind(replace(site, scope=each.scope)) == _kind(each)), None):
            came.remove(site)
            gone.remove(twin)
            wider = (
                site.scope in SCOPES and twin.scope in SCOPES and SCOPES.index(site.scope) > SCOPES.index(twin.scope)
            )
            change = f"{twin.scope or 'unmarked'} scope became {site.scope or 'unmarked'}"
            lines.append(
                _said(f"{'wider' if wider or site.scope == 'system' else 'other'} scope, {change}", site, [site])
            )
    known = {(_kind(site), site.line) for site in before if site.source}
    copies = [site for site in came if (_kind(site), site.line) in known]  # as unrolling makes
    lines += [_said(f"new {site.mechanism}", site, own) for site, own in _alike([s for s in came if s not in copies])]
    lines += [_said(f"more copies of the {site.mechanism}", site, own) for site, own in _alike(copies)]
    lines += [_said(f"{site.mechanism} is gone", site, own, placed=False) for site, own in _alike(gone)]
    return list(dict.fromkeys(lines)), lost


def _archs(run: Run) -> list[str]:
    read = (each for each in run.measurements if each.case.family == BINARY and each.status == "ok")
    return list(dict.fromkeys(str(each.case.params["arch"]) for each in read))


def _paired_archs(base: Run, new: Run) -> dict[str, str]:
    """Each of the baseline's with the new one's. A build that moved to another GPU still compares."""
    before, after = _archs(base), _archs(new)
    pairs = {arch: arch for arch in before if arch in after}
    for platform in {Target(arch).platform for arch in before}:
        left, right = ([a for a in own if a not in pairs and Target(a).platform == platform] for own in (before, after))
        pairs |= {left[0]: right[0]} if len(left) == len(right) == 1 else {}
    return pairs


def _by_function(run: Run, archs: dict[str, str]) -> dict[Key, list[Measurement]]:
    """Whichever binary they are in, since those are often named by their version."""
    found = defaultdict(list)
    for each in (each for each in run.measurements if each.sites):
        arch, params = str(each.case.params["arch"]), each.case.params
        found[archs.get(arch, arch), stable(str(params["function"])) if params["symbol"] else STRIPPED].append(each)
    return found


def _without_equals(first: list[Measurement], second: list[Measurement]) -> list[list[Measurement]]:
    """Of functions that share a name, such as lambdas, those that have no like on the other side."""
    keys = [[frozenset(_kinds(each.sites).items()) for each in side] for side in (first, second)]
    common, rests = Counter(keys[0]) & Counter(keys[1]), []
    for side, own in zip((first, second), keys, strict=True):
        seen = defaultdict[object, Iterator[int]](count)
        rests.append([each for each, key in zip(side, own, strict=True) if next(seen[key]) >= common[key]])
    return rests


def _gains(pairs: dict[Key, tuple[list[Measurement], list[Measurement]]]) -> dict[str, dict[Operation, list[str]]]:
    """By architecture: the operations that have fewer natives and more loops than before, and where those loops are.

    A loop that no instruction could replace may be an unrelated edit, so it counts only on a line that had a native.
    """
    lines = {s.line for first, _ in pairs.values() for s in _sites(first) if s.mechanism == "native"} - {None}
    natives, loops = defaultdict[str, Counter[Operation]](Counter), defaultdict[str, Counter[Operation]](Counter)
    places = defaultdict(list)
    for (arch, _), (first, second) in pairs.items():
        gone, came = _only_in(_sites(first), _sites(second)), _only_in(_sites(second), _sites(first))
        natives[arch].update(_natives(gone))
        natives[arch].subtract(_natives(came))
        if not _replaced(gone, came):  # or that function accounts for them itself
            loops[arch].subtract(_operation(site) for site in gone if site.mechanism in SLOW)
            for site in (s for s in came if s.mechanism in SLOW and (s.missed is not False or s.line in lines)):
                loops[arch][_operation(site)] += 1
                place = f"native became {site.mechanism} in {second[0].case.id.rpartition(' [')[0]}"
                places[arch, _operation(site)].append(_said(place, site, [site]))
    return {arch: {kind: places[arch, kind] for kind in natives[arch] & loops[arch]} for arch in natives}


def _not_compared(run: Run, lone_archs: Sequence[str]) -> Iterator[Measurement]:
    yield from (each for each in run.measurements if each.status == "failed")
    yield from (Measurement(Case(f"the {arch} code", BINARY)) for arch in lone_archs)


def _sites(functions: Iterable[Measurement]) -> list[Site]:
    return [site for each in functions for site in each.sites]


def _operation(site: Site) -> Operation:
    return {"sub": "add", "increment": "add", "decrement": "add"}.get(site.op or "", site.op), site.bits


def _kind(site: Site) -> object:
    return site.mechanism, _operation(site), site.real, site.memory == "shared", site.scope, site.order, site.missed


def _kinds(sites: Iterable[Site]) -> Counter[object]:
    return Counter(map(_kind, sites))


def _natives(sites: Iterable[Site]) -> Counter[Operation]:
    return Counter(_operation(site) for site in sites if site.mechanism == "native")


def _only_in(sites: list[Site], others: list[Site]) -> list[Site]:
    """Where several are alike, those on a line that the other side lacks are the ones that changed."""
    spare, lines = _kinds(sites) - _kinds(others), {(_kind(each), each.line) for each in others}
    found = []
    for site in sorted(sites, key=lambda each: (_kind(each), each.line) in lines):
        spare[_kind(site)] -= 1
        found += [site] * (spare[_kind(site)] >= 0)
    return found


def _replaced(gone: list[Site], came: list[Site]) -> list[Site]:
    """The loops, locks and calls that stand where a native atomic stood.

    Unrolling changes counts, so one of another operation counts only if it is on the same line, or its own is unknown.
    """
    lost = _natives(gone) - _natives(came)
    ops = {op for op, _ in lost}
    lines = {site.line for site in gone if site.mechanism == "native" and _operation(site) in lost} - {None}
    slow = [site for site in came if site.mechanism in SLOW]
    return [site for site in slow if lost and (site.op is None or _operation(site)[0] in ops or site.line in lines)]


def _alike(sites: list[Site]) -> list[tuple[Site, list[Site]]]:
    groups = defaultdict(list)
    for site in sites:
        groups[site.mechanism, site.op, site.bits].append(site)
    return [(own[0], own) for own in groups.values()]


def _said(change: str, site: Site, alike: list[Site], *, placed: bool = True) -> str:
    lines = list(dict.fromkeys(each.source for each in alike if each.source and placed))
    where = f" at {', '.join(lines[:LINES_NAMED])}{', …' * (len(lines) > LINES_NAMED)}" if lines else ""
    what = (
        site.scope
        if site.mechanism == "fence"
        else f"{f'{site.bits}-bit' if site.bits else ''} {site.op or ''}".strip()
    )
    details = ", ".join(filter(None, (what, f"{len(alike):,} sites" * (len(alike) > 1))))
    return f"{change}{where}{f' ({details})' if details else ''}"
