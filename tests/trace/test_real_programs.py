"""Traces of real CPU and Kokkos programs. What they assert holds however busy the machine is."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from binaries import DATA, build, line_of, need

from atomics import load
from atomics.store.locate import read_file
from atomics.trace.collecting import build_collector, find_cupti

HOST, KOKKOS = DATA / "host_program.cpp", DATA / "kokkos_program.cpp"
JSON = ("--format", "json")


@pytest.fixture(scope="module")
def programs(tmp_path_factory, sampling):
    folder = tmp_path_factory.mktemp("my programs")
    flags = ("-O2", "-g", "-pthread", HOST)
    return {name: build(folder / name, "g++", f"-D{name}", *flags) for name in ("OLD", "CAS", "CALL", "MALLOC")}


@pytest.fixture(scope="module")
def kokkos_program(tmp_path_factory):
    if not Path("/usr/include/trilinos/Kokkos_Core.hpp").exists():
        need("Debian's libtrilinos-kokkos-dev")
    flags = ("-O2", "-g", "-I/usr/include/trilinos", KOKKOS, "-ltrilinos_kokkoscore")
    return build(tmp_path_factory.mktemp("kokkos") / "app", "g++", *flags)


def is_running(marker):
    return any(marker in each.info["cmdline"] for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"])


def test_the_functions_of_all_threads_are_found_with_their_sites(atomics, programs):
    outcome = atomics("trace", *JSON, "--", programs["CAS"])
    cases = outcome.cases()
    assert outcome.status == 0
    assert "{ total 8000000" in outcome.stderr
    assert cases["program"]["params"]["kind"] == "program"
    assert all(cases[f"function {name}"]["seconds"] > 0 for name in ("smooth", "scale", "shift"))
    tally = cases["function tally"]
    assert (tally["params"], tally["mechanism"], tally["count"]) == ({"kind": "function", "name": "tally"}, "cas", None)
    assert tally["sites"][0]["source"].endswith(line_of(HOST, "the loop"))
    assert tally["counters"]["atomic share"] > 0.2
    sampled = sum(case["seconds"] for case in cases.values() if case["family"] == "function")
    assert sampled == pytest.approx(cases["program"]["counters"]["cpu seconds"], rel=0.5)


def test_children_are_included_and_the_stripped_allocator_is_one_part(atomics, programs):
    cases = atomics("trace", *JSON, "sh", "-c", '"$0" 1000000; true', programs["MALLOC"]).cases()
    in_libc = cases.get("function unnamed code in libc", {"seconds": 0})["seconds"]
    assert cases["allocation malloc and free"]["seconds"] > 10 * in_libc
    assert cases["program"]["counters"]["allocator share"] > 0.2


def test_a_hot_call_is_recorded_with_its_line(atomics, programs, tmp_path):
    atomics("trace", "--out", "call.json", programs["CALL"])
    (tally,) = (each for each in read_file(tmp_path / "call.json").measurements if each.case.id == "function tally")
    assert tally.calls["is_tracking"].endswith(line_of(HOST, "the call"))


def test_a_lost_instruction_is_named_and_every_command_takes_the_traces(atomics, programs, tmp_path):
    sides = ("--a-command", f"'{programs['OLD']}'", "--b-command", f"'{programs['CAS']}' 4000000")
    outcome = atomics("ab", *sides, "--processes", 2, "--budget", 0, "--save", "t", *JSON)
    assert (outcome.status, outcome.json()["lost_native"]) == (1, ["function tally"])
    tally = next(each for each in outcome.json()["findings"] if each["id"] == "function tally")
    (loss,) = (each for each in tally["evidence"] if each.startswith("native became cas at"))
    assert line_of(HOST, "the loop") in loss
    assert atomics("compare", "t-a", "t-b", *JSON).json()["findings"] == outcome.json()["findings"]
    assert "No instruction changed" not in atomics("compare", "t-a", "t-b", "--diff").stdout
    assert "CAS loop: add" in atomics("show", "t-b").stdout
    for label, instruction in (("t-a", "lock add"), ("t-b", "cmpxchg")) if os.uname().machine == "x86_64" else ():
        assert instruction in atomics("show", label, "--code").stdout
    assert "program" in [each["id"] for each in atomics("history", "t-a", "t-b", *JSON).json()["series"]]
    for runs in (["t-b"], ["t-a", "t-b"]):
        assert atomics("report", *runs, "--out", "page.html").status == 0
        page = (tmp_path / "page.html").read_text()
        assert "host_program.cpp" in page
        assert str(tmp_path.parent) not in page
    assert "--b-command" in page
    assert {"program", "function"} <= set(load(next(tmp_path.glob("results/*t-b.json")))["kind"])
    assert atomics("compare", "t-a", DATA / "format-1.json").is_refusal("only with another trace")


def test_kokkos_gives_labels_regions_and_allocations(atomics, kokkos_program):
    cases = atomics("trace", *JSON, kokkos_program, 20).cases()
    counts = {key: case["count"] for key, case in cases.items()}
    assert [counts[f"kernel {name}"] for name in ("fill", "axpy", "gather", "reserve", "norm")] == [20] * 5
    assert counts["region solve"] == counts["allocation x in Host"] == 1
    assert cases["allocation x in Host"]["counters"]["bytes"] == 8 << 20
    inside = sum(cases[f"kernel {name}"]["seconds"] for name in ("fill", "axpy", "gather", "reserve", "norm"))
    assert inside <= cases["region solve"]["seconds"] <= cases["program"]["seconds"]
    on_clock = {key: (case["seconds"] or 0) * case["counters"].get("own share", 0) for key, case in cases.items()}
    assert on_clock["kernel fill"] == pytest.approx(cases["kernel fill"]["seconds"])
    assert on_clock["function main"] < cases["function main"]["seconds"] / 2  # the kernels inside it have that time


def test_the_users_kokkos_tool_hears_what_it_would_hear_alone(atomics, kokkos_program, tmp_path):
    tool = str(build(tmp_path / "tool.so", "cc", "-shared", "-fPIC", DATA / "logging_tool.c"))
    variables = os.environ | {"KOKKOS_PROFILE_LIBRARY": tool}
    alone = subprocess.check_output([kokkos_program, "2"], env=variables, cwd=tmp_path, text=True)
    outcome = atomics("trace", *JSON, kokkos_program, 2, KOKKOS_PROFILE_LIBRARY=tool)

    def events(text):
        lines = (line.split() for line in text.splitlines() if line.startswith("tool") and "init" not in line)
        return [[word for word in line if not word.startswith("0x")] for line in lines]

    assert len(events(alone)) > 20
    assert events(outcome.stderr) == events(alone)
    assert outcome.cases()["kernel fill"]["count"] == 2


def test_without_perf_the_rest_is_recorded(kokkos_program, tmp_path):
    forbid = build(tmp_path / "forbid", "cc", DATA / "forbid_perf.c")
    command = [forbid, sys.executable, "-m", "atomics", "trace", *JSON, kokkos_program, "2"]
    cases = {each["id"]: each for each in json.loads(subprocess.check_output(command, cwd=tmp_path))["cases"]}
    assert "perf's events were refused" in cases["program"]["warnings"][0]
    assert cases["kernel fill"]["count"] == 2


def test_without_a_compiler_the_functions_are_recorded(atomics, programs):
    cases = atomics("trace", *JSON, programs["OLD"], CC="no-such-compiler").cases()
    assert "needs a C compiler" in cases["program"]["warnings"][0]
    assert "function tally" in cases


@pytest.mark.slow
def test_ever_new_labels_take_no_more_room(atomics, tmp_path):
    script = """
import ctypes, os
tool = ctypes.CDLL(os.environ["KOKKOS_TOOLS_LIBS"])
for number in range(100_000):
    tool.kokkosp_begin_parallel_for(b"step %d" % number, 0, ctypes.byref(ctypes.c_uint64()))
    tool.kokkosp_end_parallel_for(0)
os._exit(0)
"""
    kernels = [
        c for c in atomics("trace", *JSON, sys.executable, "-c", script).json()["cases"] if c["family"] == "kernel"
    ]
    assert len(kernels) < 300
    assert sum(case["count"] for case in kernels) == 100_000


def test_the_cuda_collector_compiles():
    assert (cupti := find_cupti())
    assert ctypes.CDLL(str(build_collector(cupti, chained=True))).InitializeInjection


def test_each_rank_saves_its_own(programs, atomics, tmp_path):
    root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    command = [need("mpirun"), "--oversubscribe", "-n", "2", sys.executable, "-m", "atomics", "trace", programs["OLD"]]
    subprocess.run(command, cwd=tmp_path, env=os.environ | root, check=True, capture_output=True)
    assert sorted(read_file(path).settings["rank"] for path in (tmp_path / "results").iterdir()) == [0, 1]
    (job,) = atomics("nodes", "results", *JSON).json()["jobs"]
    assert (job["reported"], job["missing"]) == (2, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo no input >&2; exit 4", "exited with status 4; its output ended: no input"),
        ("kill -SEGV $$", "Segmentation fault"),
        ("echo waiting; trap '' TERM; setsid sleep $0 & sleep $0", "timed out after 1 s"),
    ],
)
@pytest.mark.parametrize("name", ["trace", "ab"])
def test_a_program_that_fails_or_hangs_gets_a_line_and_leaves_no_orphan(atomics, name, script, words):
    marker = f"{os.getpid()}.5"
    program = ["sh", "-c", script, marker]
    sides = ["--a-command", "true", "--b-command", f'sh -c "{script}" {marker}']
    outcome = atomics(name, "--timeout", 1, *JSON, *(program if name == "trace" else sides))
    assert outcome.status == 3
    assert outcome.json()
    assert [line for line in outcome.stderr.splitlines() if line.startswith("atomics: ") and words in line]
    assert not is_running(marker)


def test_an_interrupted_program_is_ended_and_its_trace_kept(tmp_path):
    marker = f"{os.getpid()}.25"
    command = [sys.executable, "-m", "atomics", "trace", "sh", "-c", f"echo begun; setsid sleep {marker} & wait"]
    process = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert process.stderr.readline() == "begun\n"
    while not is_running(marker):
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert "was interrupted; its output ended: begun" in process.communicate()[1]
    assert process.returncode == 3
    assert not is_running(marker)
    assert read_file(tmp_path / "results/0001_run.json").measurements[0].status == "failed"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["trace", "./absent"], "no such program"),
        (["trace", "/etc/passwd"], "not executable"),
        (["ab", "--a-command", "true"], "give both"),
        (["ab", "--a-command", "", "--b-command", "true"], "empty"),
        (["ab", "--a-command", "true 'a", "--b-command", "true"], "quotation"),
        (["ab", "--a-command", "true < in", "--b-command", "true"], "no shell"),
        (["ab", "--a-command", "N=1 true", "--b-command", "true"], "without a shell"),
        (["ab", "--a-command", "true {out}", "--b-command", "true"], "in both"),
        (["ab", "--a-command", "true", "--b-command", "true", "-k", "cas"], "do not go with"),
    ],
)
def test_bad_commands_get_one_line(atomics, arguments, cause):
    assert atomics(*arguments).is_refusal(cause)


@pytest.mark.slow
def test_a_result_file_is_the_measurement(atomics, tmp_path):
    (tmp_path / "bench.py").write_text(
        "import json, os, sys\n"
        "times = {'sort': 100.0, 'hash': float(os.environ['HASH'])}\n"
        "rows = [dict(name=n, iterations=9, real_time=t, cpu_time=t, time_unit='ns') for n, t in times.items()]\n"
        "json.dump({'context': {'num_cpus': 2}, 'benchmarks': rows}, open(sys.argv[1].partition('=')[2], 'x'))\n"
    )
    command = ("--a-command", f"{sys.executable} bench.py --benchmark_out={{out}}")
    outcome = atomics("ab", *command, "--a-env", "HASH=10", "--b-env", "HASH=12", "--save", "g", *JSON)
    findings = {each["id"]: (each["verdict"], round(each["low"], 2)) for each in outcome.json()["findings"]}
    assert (outcome.status, findings) == (1, {"sort": ("same", 1), "hash": ("slower", 1.2)})
    assert atomics("compare", "g-a", "g-b").status == 1
    silent = atomics("ab", "--a-command", "true {out}", "--b-command", "true {out}")
    assert silent.status == 3
    assert "wrote nothing to {out}" in silent.stderr


def test_an_ignored_sigchld_and_a_removed_folder_lose_no_trace(programs, tmp_path):
    (folder := tmp_path / "gone").mkdir()
    script = 'rmdir "$1"; "$0" 1000000', programs["OLD"], folder
    command = [sys.executable, "-m", "atomics", "trace", "--out", tmp_path / "t.json", "--", "sh", "-c", *script]
    subprocess.run(command, cwd=folder, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN), check=True)
    assert "function tally" in {each.case.id for each in read_file(tmp_path / "t.json").measurements}
