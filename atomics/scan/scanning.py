"""A scan from start to end, as a run: a case for each function with sites, and one for each binary and architecture."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from atomics.codegen.binaries.images import Image, images_in
from atomics.codegen.classify import slowest
from atomics.codegen.names import demangled, short
from atomics.errors import UserError
from atomics.machine import software
from atomics.model import Case, Code, Measurement, Params, Run
from atomics.model.sites import BINARY, FUNCTION, LIBRARY, UNNAMED
from atomics.model.targets import Target
from atomics.scan.inputs import binaries_at, linked_libraries
from atomics.scan.reading import Reading, read_images
from atomics.scan.selection import check_archs, is_wanted


def scan(
    paths: Sequence[Path],
    archs: Sequence[str] = (),
    *,
    follow: bool = False,
    progress: Callable[[float, str], object] = lambda done, what: None,
) -> Run:
    """With `follow`, the libraries that these link are scanned too, and theirs."""
    check_archs(archs)
    images, libraries = _gathered(paths, follow)
    wanted = [image for image in images if is_wanted(image, archs)]
    if not wanted:
        held = ", ".join(dict.fromkeys(image.arch for image in images)) or "no machine code"
        raise UserError(f"{' '.join(f'--arch {each}' for each in archs) or paths[0]}: there is only {held}")
    order = {image: place for place, image in enumerate(wanted)}
    readings = list(read_images([image for image in wanted if not image.unread], progress))
    readings += [Reading(image, unread=image.unread) for image in wanted if image.unread]
    readings.sort(key=lambda each: (order[each.image], [found.start for found in each.functions[:1]]))
    measurements = _numbered([*_functions(readings), *_binaries(readings), *_libraries(libraries, follow)])
    settings: Params = {"paths": "\n".join(map(str, paths)), "archs": " ".join(archs), "follow": follow}
    created = datetime.now(UTC).isoformat(timespec="seconds")
    return Run(measurements, settings=settings, commit=software.commit(), created=created, kind="scan")


def _gathered(paths: Sequence[Path], follow: bool) -> tuple[list[Image], dict[str, Path | None]]:
    """The images, and the linked libraries that are not among them."""
    files, images, libraries = list(binaries_at(paths)), list[Image](), dict[str, Path | None]()
    seen = {path.resolve() for path, _ in files}
    for path, trouble in files:
        if trouble:
            images.append(Image(str(path), path, unread=trouble))
            continue
        images += images_in(path, str(path))
        for name, found in linked_libraries(path).items():
            if follow and found and found.resolve() not in seen:
                files += binaries_at([found.resolve()])
                seen.add(found.resolve())
            libraries |= {} if found and found.resolve() in seen else {name: found}
    scanned = {path.name for path in seen}
    return images, {name: found for name, found in libraries.items() if not any(n.startswith(name) for n in scanned)}


def _functions(readings: list[Reading]) -> Iterator[Measurement]:
    names = demangled(found.symbol for reading in readings for found in reading.functions)
    for reading in readings:
        image = reading.image
        for found in reading.functions:
            name = names.get(found.symbol) or found.symbol or f"{UNNAMED}{found.start:x}"
            params: Params = {
                "binary": image.binary,
                "arch": image.arch,
                "function": name,
                "symbol": found.symbol or None,
            }
            code = Code(str(Target(image.arch).isa), slowest(found.sites), "")
            yield Measurement(Case(f"{short(name)} [{image.arch}]", FUNCTION, params), code=code, sites=found.sites)


def _binaries(readings: list[Reading]) -> Iterator[Measurement]:
    parts = ((each.image.binary, each.image.arch, each.unread, each.warning) for each in readings)
    for binary, arch, unread, warning in dict.fromkeys(parts):
        case = Case(f"{binary} [{arch}]" if arch else binary, BINARY, {"binary": binary, "arch": arch or None})
        yield Measurement(case, "failed" if unread else "ok", unread, warnings=[warning] if warning else [])


def _libraries(libraries: dict[str, Path | None], follow: bool) -> Iterator[Measurement]:
    for name, path in libraries.items():
        if follow:
            reason = "this linked library was not found; put its folder in LD_LIBRARY_PATH"
            yield Measurement(Case(name, BINARY, {"binary": name, "arch": None}), "failed", reason)
        else:
            yield Measurement(
                Case(name, LIBRARY, {"path": str(path) if path else None}), "skipped", "linked, and not scanned"
            )


def _numbered(measurements: list[Measurement]) -> list[Measurement]:
    """Static functions, and instances of a template, can share a name."""
    seen = Counter[str]()
    for each in measurements:
        seen[name := each.case.id] += 1
        each.case = replace(each.case, id=f"{name} #{seen[name]}") if seen[name] > 1 else each.case
    return measurements
