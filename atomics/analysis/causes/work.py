"""What is left when atomics, locks and memory are innocent: another library, or plain code that runs longer."""

from functools import cache

from atomics.analysis.causes.counts import most_risen_count
from atomics.analysis.causes.sides import Group, Sides, Spent, Spot, clock_of, spot_of
from atomics.analysis.causes.sites import users_site
from atomics.analysis.site_changes import kind_of
from atomics.model import Run
from atomics.model.causes import OtherLibrary, Work, WorkFinding
from atomics.model.parts import LIBRARY_FACT, SYSTEM, part
from atomics.profile.libraries import is_library, library_name
from atomics.profile.stacks import name_of

MOSTLY = 0.5
LEAST_FOUGHT = 0.1  # of a function's rise, at contended data, for the rest not to be called innocent
MOST_HIDDEN = 0.5  # of an atomic's samples, that may be those of the code around it


def libraries(sides: Sides) -> tuple[list[OtherLibrary], Sides]:
    """A library that has lines is the user's own code, and its line says more than its name."""
    base = sides.base or sides.new
    files = cache(lambda library: library_files(base, sides.new, library))

    def changed(spent: Spent) -> str | None:
        if not spent.stack or any(line.is_users for line in spent.stack[0].lines):
            return None
        path = spent.stack[0].function.mapping.path
        return library_name(path) if is_library(path) and files(library_name(path)) else None

    causes = []
    for library, group in sides.left.by(changed).items():
        spots = {each.spot for each in group.after}
        # The same lines may have spent this time in another library before.
        instead = [each for each in sides.left.before if each.spot in spots and changed(each) not in (None, library)]
        if (
            library
            and (names := files(library))
            and sides.has_risen(rows := Group(group.before + instead, group.after))
        ):
            inside = rows.most_risen(_leaf)[0]
            causes.append(
                OtherLibrary(**sides.common(rows), library=library, before=names[0], after=names[1], inside=inside)
            )
            sides = sides.without([rows])
    return causes, sides


def library_files(base: Run, new: Run, library: str) -> tuple[str | None, str] | None:
    """Its file's name on each side. None if they are the same build."""
    before, after = (run.environment.get(f"{LIBRARY_FACT}{library}", "") for run in (base, new))
    return None if before == after else (before.rpartition(" ")[0] or None, after.rpartition(" ")[0])


def work(sides: Sides) -> tuple[list[Work], Sides]:
    rows = sides.left.only(lambda each: each.row.activity in ("running", "system"))
    replaced = _replaced_atomics(sides)
    groups = [_unless_hidden(group, replaced.get(spot, 0)) for spot, group in rows.by(lambda each: each.spot).items()]
    risen = sides.risen(groups) if sides.base else [each for each in groups if sides.has_risen(each)]
    return [_cause(sides, group) for group in risen if sides.is_steady(group)], sides.without([rows])


def _replaced_atomics(sides: Sides) -> dict[Spot, float]:
    """The baseline's time at atomics that a function no longer runs, and that another cause has claimed."""

    def kind(spent: Spent) -> object:
        return (site := users_site(spent)) and kind_of(site)

    left, seconds = set(sides.left.before), {}
    for spot, function in sides.everything.only(users_site).by(lambda each: each.spot).items():
        kept = set(map(kind, function.after))
        seconds[spot] = clock_of(each for each in function.before if each not in left and kind(each) not in kept)
    return seconds


def _unless_hidden(function: Group, at_replaced_atomics: float) -> Group:
    """An atomic also gets the samples of the code around it. Once it is replaced, that code can seem to take longer."""
    is_hidden = 0 < function.only(lambda each: not _inside(each)).rise < MOST_HIDDEN * at_replaced_atomics
    return function.only(_inside) if is_hidden else function


def _cause(sides: Sides, group: Group) -> Work:
    common, at_atomics = sides.common(group), group.only(users_site)
    (inside, is_read), own = group.most_risen(lambda each: (_inside(each), _is_read(each)))
    finding: WorkFinding = "plain" if is_read else "unknown"
    spot = group.most_risen(lambda each: each.spot)[0]
    fought = sides.everything.only(lambda each: each.row.access and spot in (each.spot, _callers_spot(each)))
    if fought.rise >= LEAST_FOUGHT * group.rise > 0:
        finding = "beside contention"
    if at_atomics.after and at_atomics.rise >= MOSTLY * group.rise:
        # New atomics end up here too, if they stand out from the noise only together with other code.
        finding, common["place"] = "unchanged" if at_atomics.before else "unknown", at_atomics.place
    kernel = part("kernel", common["place"].kernel or "").id
    launches = most_risen_count(sides.base or sides.new, sides.new, lambda each: each.case.id == kernel)
    return Work(**common, inside=inside if own.rise >= MOSTLY * group.rise else "", launches=launches, finding=finding)


def _callers_spot(spent: Spent) -> Spot:
    """A slow store holds up the loads after it, also where its function has already returned."""
    return spot_of(spent.stack[1:], spent.spot.kernel)[0]


def _inside(spent: Spent) -> str:
    """The function that holds the time, where that is not the user's own."""
    if spent.row.activity == "system":
        return spent.entry or SYSTEM
    if spent.entry or not spent.stack or any(line.is_users for line in spent.stack[0].lines):
        return spent.entry
    return "" if _leaf(spent) == spent.function else _leaf(spent)


def _leaf(spent: Spent) -> str:
    return name_of(spent.stack[0].function) if spent.stack else ""


def _is_read(spent: Spent) -> bool:
    return bool(spent.stack) and spent.stack[0].function.calls is not None and spent.row.activity == "running"
