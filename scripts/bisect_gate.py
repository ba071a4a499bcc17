"""The gate for `git bisect run`: measure this commit and compare it with a good baseline.

Exits 0 if the commit is good, 1 if it is slower, 125 if it cannot be judged, and 255 to stop the search.
Keep a copy outside the repository, where checking out old commits cannot remove it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NoReturn

GOOD, BAD, SKIP, STOP = 0, 1, 125, 255
ATOMICS = [sys.executable, "-P", "-m", "atomics"]  # -P: not a folder of that name in the checkout
CASES_NAMED = 5


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(STOP, f"bisect_gate: {message}\n")  # git would take argparse's 2 for a bad commit


def parse(words: list[str]) -> argparse.Namespace:
    parser = Parser(description=__doc__, usage="%(prog)s BASELINE [options] [-- arguments of `atomics run`]")
    parser.add_argument("baseline", metavar="BASELINE", help="a run of a good commit, made on this machine")
    parser.add_argument("--build", metavar="COMMAND", help="a shell command to run first; if it fails, skip")
    parser.add_argument("--measure", metavar="COMMAND", help="instead of `atomics run`: fills the folder $RUN_DIR")
    parser.add_argument("--threshold", metavar="PERCENT", help="as in `atomics compare`")
    split = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:split])
    options.selection = words[split + 1 :]
    if options.measure and options.selection:
        parser.error("--measure replaces `atomics run`, so it takes no arguments after --")
    return options


def judge(options: argparse.Namespace, folder: Path) -> tuple[int, str]:
    margin = ["--threshold", options.threshold] if options.threshold else []
    compare = [*ATOMICS, "compare", "--format", "json", *margin, options.baseline]
    if subprocess.run([*compare, options.baseline], stdout=subprocess.PIPE).returncode != 0:
        return STOP, f"{options.baseline} does not pass the gate against itself"
    if options.build and subprocess.run(options.build, shell=True).returncode != 0:
        return SKIP, "the build failed"

    # Git can swap a file within a second, and Python would then run the last commit's bytecode.
    variables = os.environ | {"RUN_DIR": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    new = folder if options.measure else folder / "run.json"
    command = options.measure or [*ATOMICS, "run", *options.selection, "--out", str(new)]
    status = subprocess.run(command, shell=bool(options.measure), env=variables).returncode
    if status not in ((0,) if options.measure else (0, 3)):  # with 3 some cases broke, but another may be slower
        return SKIP, f"measuring ended with status {status}"

    done = subprocess.run([*compare, str(new), "--fail-on-inconclusive"], stdout=subprocess.PIPE)
    if not done.stdout:  # a crash exits 1 too, and is no verdict
        return SKIP, "the run could not be compared"
    comparison = json.loads(done.stdout)
    if comparison["hardware_differs"]:
        return STOP, "the baseline is from other hardware"
    if done.returncode == 0:
        return GOOD, "nothing got slower"
    findings = [each for each in comparison["findings"] if each["verdict"] not in ("same", "faster", "added")]
    findings.sort(key=lambda each: each["verdict"] != "slower")
    named = [f"{name!r} lost its native instruction" for name in comparison["lost_native"]]
    named += [f"{each['id']!r} is {each['verdict']}" for each in findings]
    return BAD if done.returncode == 1 else SKIP, ", ".join(named[:CASES_NAMED]) or "nothing was compared"


def main() -> int:
    options = parse(sys.argv[1:])
    try:
        with tempfile.TemporaryDirectory(prefix="atomics-bisect-") as folder:
            status, why = judge(options, Path(folder))
    except Exception:  # Python's own status 1 would blame the commit
        traceback.print_exc()
        return STOP
    word = {GOOD: "good", BAD: "bad", SKIP: "skip", STOP: "stop"}[status]
    print(f"bisect_gate: {word}: {why}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
