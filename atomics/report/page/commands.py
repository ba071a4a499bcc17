"""The commands that reproduce a page. People paste them, so every word from a file is quoted.

A page holds no folder, so a shell variable stands for each path. Without it the shell stops and says what it is.
"""

import re
import shlex
from itertools import pairwise

from atomics.analysis.evidence import differences
from atomics.audit.libraries import adapters
from atomics.model import Run
from atomics.model.targets import HOST, Target
from atomics.report.blocks import Listing, printable
from atomics.store.foreign import is_foreign

LIBRARIES = {adapter.name: adapter.usage for adapter in adapters()}
FACTS_NAMED, MOST_INCLUDES = 4, 32
# A path without its folders, and perhaps with a digest of them.
_REMOVED = re.compile(r"…(\d*)/([^\s:,;='\"]*)(?: \(([0-9a-f]{8})\))?")
_VARIABLE = re.compile(r'"\$\{(\w+):\?([^}]*)\}"')


class Shell(str):
    """A word that is quoted already."""


def reproduction(runs: list[Run], pairs: list[tuple[Run, Run]], threshold: float | None) -> list[Listing]:
    """`pairs` are the runs that were judged, and `threshold` is a fraction."""
    flags = [] if threshold is None else ["--threshold", f"{100 * threshold:g}"]
    in_turns = [(base, new) for base, new in pairs if _took_turns(base, new)]
    measuring = [line for pair in in_turns for line in _ab(*pair, flags)]
    alone = [run for run in runs if not any(run in pair for pair in in_turns)]
    for number, run in enumerate(alone):
        alike = [other for other in alone if other.kind == run.kind]
        suffix = f"_{alike.index(run) + 1}" if alike[1:] else ""
        if (earlier := [other for other in alone[:number] if other in alike]) and _words(earlier[-1], "") == _words(
            run, ""
        ) != []:
            measuring.append(_comment(_change(earlier[-1], run)))
        measuring += _measuring(run, suffix)
    judging = [
        _line("atomics", "compare", _file(base), _file(new), *["--diff"] * (not new.keeps_only_sites), *flags)
        for base, new in pairs
    ]
    judging.append(_line("atomics", "report", *map(_file, runs), *flags, "--out", "report.html"))
    script = "\n".join(measuring)
    notes = [f"set {name} to {meaning}" for name, meaning in dict(_VARIABLE.findall(script)).items()]
    return [
        Listing("To measure again, in a new folder", notes, script),
        Listing("From the result files", [], "\n".join(judging)),
    ]


def _change(before: Run, after: Run) -> str:
    facts = [each for each in differences(before.environment, after.environment) if each.base and each.new]
    named = ", ".join(
        f"{each.key} from {each.base} to {each.new}" if not each.words else each.key for each in facts[:FACTS_NAMED]
    )
    return f"now change {named}" if named else "now make the change that is under test. No recorded fact tells it"


def _measuring(run: Run, suffix: str) -> list[str]:
    if is_foreign(run):
        return [_comment(f"{run.name} came from {run.settings['tool']}, and its command is not recorded")]
    if not (words := _words(run, suffix)):
        return [_comment(f"{run.name} records no command")]
    options = ["--out", _file(run)]
    if words[1] in ("run", "study", "trace") and (processes := run.settings.get("processes")):
        options = ["--processes", str(processes), *options]
    words = [*words[:2], *options, *words[2:]] if words[1] == "trace" else [*words, *options]
    commit = f", at commit {run.commit.id[:12]}{', modified' if run.commit.dirty else ''}" if run.commit else ""
    return [_comment(run.name + commit), *_needs(run), _line(*words)]


def _words(run: Run, suffix: str) -> list[str]:
    if run.kind in ("audit", "scan"):
        return _audit(run, suffix) if run.kind == "audit" else _scan(run)
    places = {"--kokkos": _kokkos(run, f"KOKKOS{suffix}"), "--matrix": _variable("MATRIX", "the Matrix Market file")}
    return [places.get(flag, word) if run.kind == "bench" else word for flag, word in pairwise(["", *_recorded(run)])]


def _needs(*runs: Run) -> list[str]:
    """The user's own files that the commands name."""
    names: list[str] = []
    for run in runs:
        words = _recorded(run)
        if run.kind == "bench" and "--profile" in words:
            names += words[2 : words.index("--profile")]
        names += (
            _scanned(run)
            if run.kind == "scan"
            else [word for word in words[3:4] if run.kind == "trace" and "/" in word]
        )
    own = [name for name in dict.fromkeys(names) if not name.startswith("…")]
    return [_comment(f"this needs your own {', '.join(own)} in the folder")] if own else []


def _recorded(run: Run) -> list[str]:
    try:
        words = shlex.split(str(run.settings.get("command", "")))
    except ValueError:
        return []
    return words if words[:2] in (["atomics", "run"], ["atomics", "study"], ["atomics", "trace"]) else []


def _kokkos(run: Run, name: str) -> str:
    return _variable(name, f"the folder of Kokkos {run.environment.get('kokkos', '')}")


def _audit(run: Run, suffix: str) -> list[str]:
    if not (usage := LIBRARIES.get(library := str(run.settings.get("library")))):
        return []
    words, name = ["atomics", "audit", usage[0]], usage[0].lstrip("-").upper()
    if usage[1:] or run.settings.get("headers"):
        words.append(_variable(name + suffix, f"the folder of {library} {run.environment.get(library.lower(), '')}"))
    targets = ((str(each.case.params.get("arch")), each.case.params.get("target", HOST)) for each in run.measurements)
    archs = dict.fromkeys(arch if Target(arch).on_device or target != HOST else HOST for arch, target in targets)
    words += [word for arch in archs for word in ("--arch", arch)]
    words += ["--compiler", str(compiler)] if (compiler := run.settings.get("compiler")) else []
    for number in range(includes if isinstance(includes := run.settings.get("includes"), int) else 0)[:MOST_INCLUDES]:
        words += ["--include", _variable(f"INCLUDE{number + 1}{suffix}", "a further folder of headers")]
    words += [f"--flag={flag}" for flag in run.environment.get("flags", "").split()]
    return words + (["--full"] if run.settings.get("full") else [])


def _scanned(run: Run) -> list[str]:
    return str(run.settings.get("paths") or "").splitlines()


def _scan(run: Run) -> list[str]:
    archs = [word for arch in str(run.settings.get("archs") or "").split() for word in ("--arch", arch)]
    return ["atomics", "scan", *_scanned(run), *archs, *["--follow"] * bool(run.settings.get("follow"))]


def _took_turns(base: Run, new: Run) -> bool:
    pairing = base.settings.get("pairing")
    return bool(pairing and pairing == new.settings.get("pairing") and _recorded(base)[1:2] in (["run"], ["trace"]))


def _ab(base: Run, new: Run, flags: list[str]) -> list[str]:
    selection, own = _recorded(base)[2:], str(base.settings.get("own", "")).split()
    ends = [selection.index(flag) for flag in ("--kokkos", "--axis") if flag in selection]
    words = ["atomics", "ab", *selection[: min(ends, default=None)]] if base.kind != "trace" else ["atomics", "ab"]
    a, b = (
        [value for flag, value in pairwise(_recorded(run)) if flag == "--axis" and run.kind != "trace"]
        for run in (base, new)
    )
    words += [word for axis in a if axis in b for word in ("--axis", axis)]
    for side, run, axes in (("a", base, a), ("b", new, b)):
        if run.kind == "trace":
            words += [f"--{side}-command", shlex.join(_recorded(run)[3:])]
        elif "--kokkos" in selection:
            words += [
                f"--{side}-kokkos",
                _kokkos(run, f"KOKKOS_{side.upper()}" if "kokkos" in own or not own else "KOKKOS"),
            ]
        if "python" in own:
            words += [f"--{side}-python", _variable(f"PYTHON_{side.upper()}", f"the Python of side {side.upper()}")]
        words += [word for axis in axes if (axis in a) != (axis in b) for word in (f"--{side}-axis", axis)]
        variables = [f"{key[1:]}={value}" for key, value in run.environment.items() if key.startswith("$")]
        words += [word for variable in variables for word in (f"--{side}-env", variable)]
    lines = [_comment(f"{base.name} and {new.name} were measured in turns"), *_needs(base, new)]
    words += ["--processes", str(pairs), "--budget", "0"] if (pairs := base.settings.get("fixed pairs")) else []
    copies = [
        _line("cp", Shell(f"results/*_again-{side}.json"), _file(run))
        for side, run in zip("ab", (base, new), strict=True)
    ]
    return [*lines, _line(*words, *flags, "--save", "again"), *copies]


def _file(run: Run) -> str:
    return f"./{run.name}" if run.name.startswith("-") else run.name


def _variable(name: str, meaning: str) -> Shell:
    return Shell(f'"${{{name}:?{_harmless(meaning)}}}"')


def _line(*words: str) -> str:
    return " ".join(word if isinstance(word, Shell) else _quoted(printable(word)) for word in words)


def _quoted(word: str) -> str:
    quoted, start = "", 0
    for path in _REMOVED.finditer(word):
        name = "_".join(
            filter(None, ("PATH_OF", re.sub("[^A-Z0-9]+", "_", path[2].upper()).strip("_"), path[1], path[3]))
        )
        quoted += shlex.quote(word[start : path.start()]) * (start < path.start()) + _variable(
            name, f"the path of {path[2]}"
        )
        start = path.end()
    return quoted + shlex.quote(word[start:]) * (start < len(word) or not word)


def _comment(text: str) -> str:
    """An interactive zsh takes # for a command, so the text is kept harmless as its arguments too."""
    return "# " + _harmless(text)


def _harmless(text: str) -> str:
    return "".join(c if c.isalnum() or c in " .,:_-+=@/…" else " " for c in printable(text)).rstrip()
