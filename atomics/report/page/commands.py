"""The commands that reproduce a page. People paste them, so every word from a file is quoted."""

import shlex
from itertools import pairwise

from atomics.audit.libraries import adapters
from atomics.model import Run
from atomics.model.targets import HOST, Target
from atomics.report.blocks import Listing, printable
from atomics.store.foreign import is_foreign

LIBRARIES = {adapter.name: adapter.usage for adapter in adapters()}


def reproduction(runs: list[Run], pairs: list[tuple[Run, Run]], threshold: float | None) -> list[Listing]:
    """`pairs` are the runs that were judged, and `threshold` is a fraction."""
    flags = [] if threshold is None else ["--threshold", f"{100 * threshold:g}"]
    in_turns = [(base, new) for base, new in pairs if _took_turns(base, new)]
    measuring = [line for pair in in_turns for line in _ab(*pair, flags)]
    measuring += [line for run in runs if not any(run in pair for pair in in_turns) for line in _measuring(run)]
    judging = [_line("atomics", "compare", _file(base), _file(new), "--diff", *flags) for base, new in pairs]
    judging.append(_line("atomics", "report", *map(_file, runs), *flags, "--out", "report.html"))
    script = "\n".join(measuring)
    notes = [f"{word} stands for the library's folder" for word in ("PREFIX", "INCLUDE_DIR") if word in script]
    return [
        Listing("To measure again, in a new folder", notes, script),
        Listing("From the result files", [], "\n".join(judging)),
    ]


def _measuring(run: Run) -> list[str]:
    if is_foreign(run):
        return [_comment(f"{run.name} came from {run.settings['tool']}, and its command is not recorded")]
    words = {"audit": _audit, "scan": _scan}.get(run.kind, _recorded)(run)
    if not words:
        return [_comment(f"{run.name} records no command")]
    if words[1] == "run" and (processes := run.settings.get("processes")):
        words += ["--processes", str(processes)]
    if words[1] == "trace":
        return [_line(*words[:2], "--out", _file(run), *(word.rpartition("…/")[2] for word in words[2:]))]
    commit = f", at commit {run.commit.id[:12]}{', modified' if run.commit.dirty else ''}" if run.commit else ""
    return [_comment(run.name + commit), _line(*words, *([] if words[1] == "study" else ["--out", _file(run)]))]


def _recorded(run: Run) -> list[str]:
    try:
        words = shlex.split(str(run.settings.get("command", "")))
    except ValueError:
        return []
    return words if words[:2] in (["atomics", "run"], ["atomics", "study"], ["atomics", "trace"]) else []


def _audit(run: Run) -> list[str]:
    library = LIBRARIES.get(str(run.settings.get("library")))
    if not library:
        return []
    archs = (str(each.case.params.get("arch")) for each in run.measurements)
    targets = dict.fromkeys(arch if Target(arch).on_device else HOST for arch in archs)
    words = ["atomics", "audit", *library, *(word for target in targets for word in ("--arch", target))]
    words += [f"--flag={flag}" for flag in run.environment.get("flags", "").split()]
    return words + (["--full"] if run.settings.get("full") else [])


def _scan(run: Run) -> list[str]:
    archs = [word for arch in str(run.settings.get("archs") or "").split() for word in ("--arch", arch)]
    paths = [path.rpartition("…/")[2] for path in str(run.settings.get("paths") or "").splitlines()]
    return ["atomics", "scan", *paths, *archs, *["--follow"] * bool(run.settings.get("follow"))]


def _took_turns(base: Run, new: Run) -> bool:
    pairing = base.settings.get("pairing")
    return bool(pairing and pairing == new.settings.get("pairing") and _recorded(base)[1:2] in (["run"], ["trace"]))


def _ab(base: Run, new: Run, flags: list[str]) -> list[str]:
    """A run records its selection and its variables, but not its Python or its Kokkos prefix."""
    selection = _recorded(base)[2:]
    words = ["atomics", "ab", *(selection[: selection.index("--axis")] if "--axis" in selection else selection)]
    a, b = ([value for flag, value in pairwise(_recorded(run)) if flag == "--axis"] for run in (base, new))
    if base.kind == "trace":
        a = b = []
        words[2:] = ["--a-command", shlex.join(_recorded(base)[3:]), "--b-command", shlex.join(_recorded(new)[3:])]
    words += [word for axis in a if axis in b for word in ("--axis", axis)]
    for side, run, own in (("a", base, a), ("b", new, b)):
        words += [word for axis in own if (axis in a) != (axis in b) for word in (f"--{side}-axis", axis)]
        variables = [f"{key[1:]}={value}" for key, value in run.environment.items() if key.startswith("$")]
        words += [word for variable in variables for word in (f"--{side}-env", variable)]
    lines = [_comment(f"{base.name} and {new.name} were measured in turns")]
    if base.kind != "trace" and any(
        value != new.environment.get(key) for key, value in base.environment.items() if not key.startswith("$")
    ):
        lines.append(_comment("their software differs: add --a-python and --b-python, or --a-kokkos and --b-kokkos"))
    return [*lines, _line(*words, *flags)]


def _file(run: Run) -> str:
    return f"./{run.name}" if run.name.startswith("-") else run.name


def _line(*words: str) -> str:
    return shlex.join(map(printable, words))


def _comment(text: str) -> str:
    """An interactive zsh takes # for a command, so the text is kept harmless as its arguments too."""
    return "# " + "".join(c if c.isalnum() or c in " .,:_-+=@/…" else " " for c in printable(text)).rstrip()
