"""What a real trace keeps. The assertions hold however busy the machine is."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from binaries import DATA, build, line_of
from traces import at, function

from atomics.profile.clock import division
from atomics.profile.stacks import users_frame
from atomics.runner.program import Command
from atomics.store.format import from_document, to_document
from atomics.symbols import files
from atomics.symbols.jit import Generated, JitNames
from atomics.trace import recording, rows, unwinding
from atomics.trace.tracing import Tracing

SOURCE = DATA / "stacks_program.cpp"
FLAGS = ("-std=c++17", "-O2", "-g", "-pthread", SOURCE)


@pytest.fixture(scope="module")
def program(tmp_path_factory, sampling):
    return build(tmp_path_factory.mktemp("j.song") / "app", "g++", *FLAGS)


@pytest.fixture
def trace(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def traced(*words, executions=1):
        tracing = Tracing(Command([*map(str, words)]), tmp_path_factory.mktemp("tracing"))
        for number in range(executions):
            assert not tracing.trace(number).trouble
        return tracing.as_run()

    return traced


def usual_line(run, *activities):
    """The user's line that most rows of these activities lead to."""
    lines = Counter()
    for row in (each for each in run.trace.rows if each.activity in activities):
        frame = users_frame(row.stack)
        lines[Path(str(frame and frame.line)).name] += row.times
    return lines.most_common(1)[0][0]


def hottest(run):
    return next(
        each for each in run.measurements if each.case.family == "function" and each.counters.get("atomic share")
    )


def warnings(run):
    return " ".join(run.measurements[0].warnings)


def test_time_in_the_c_library_leads_to_the_users_line_and_survives_storing(trace, program):
    run = trace(program, "copy")
    assert usual_line(run, "running") == line_of(SOURCE, "the copy")
    assert not [key for key in run.environment if "app" in key]  # its folder's name holds ".so"
    stored = from_document(to_document(run))
    assert usual_line(stored, "running") == line_of(SOURCE, "the copy")
    assert stored.measurements == run.measurements
    found = division(run)
    assert found.remainder >= 0 and sum(found.parts.values()) + found.remainder == pytest.approx(found.whole, abs=1e-5)


def test_page_faults_lead_to_the_line_that_touches(trace, program):
    assert usual_line(trace(program, "touch"), "faulting") == line_of(SOURCE, "the touch")


@pytest.mark.parametrize("flags", [(), ("-O0",)])
def test_a_sleeping_thread_has_its_stack_and_its_lock(trace, program, tmp_path, flags):
    run = trace(build(tmp_path / "app", "g++", *FLAGS, *flags) if flags else program, "lock")
    sleeps = {Path(str(frame.line)).name: row for row in run.trace.rows if (frame := users_frame(row.stack))}
    assert line_of(SOURCE, "the nap") in sleeps
    assert {row.access.field for row in run.trace.rows if row.access and row.activity == "asleep"} == {"journal_guard"}
    assert line_of(SOURCE, "the wait") in sleeps


def test_a_sleeper_loses_no_frame_between_those_with_frame_pointers(trace, program):
    longest = max(
        (row for row in trace(program, "mixed").trace.rows if row.activity == "asleep"), key=lambda e: e.times
    )
    assert [each.function.name for each in longest.stack[1:5]] == ["like_a_library", "bare", "framed", "main"]
    assert str(longest.stack[2].lines[0]).endswith(line_of(SOURCE, "the bare call"))


def test_brief_threads_are_warned_of_and_then_sampled(trace, program):
    assert "the samples cover only" in warnings(trace(program, "brief"))
    run = trace(program, "brief", executions=2)
    first, second = run.trace.executions
    assert second.period < first.period
    assert any(row.stack[0].site for row in run.trace.rows if row.execution == 1 and row.activity == "running")


def test_a_deleted_program_is_still_read(trace, program):
    shutil.copy(program, "app")
    run = trace("sh", "-c", "./app count; rm app")
    assert hottest(run).sites[0].source.endswith(line_of(SOURCE, "the add"))


def test_a_program_that_was_written_over_is_read_from_its_copy_or_named_as_unread(trace, program, monkeypatch):
    command = "sh", "-c", 'cat "$0" > app; ./app count; sleep 0.2; cat "$1" > app', program, shutil.which("true")
    shutil.copy(program, "app")
    assert hottest(trace(*command)).case.id == "function count"
    monkeypatch.setattr(files, "LARGEST_COPY", 0)
    run = trace(*command)
    assert "app is unread" in warnings(run)
    assert not [each for each in run.measurements if each.sites and "library" not in each.case.params]


def test_a_program_in_another_mount_namespace_is_the_one_that_is_read(trace, program):
    shutil.copy(shutil.which("true"), "app")
    hidden = "unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind "$0" app && ./app count', program
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], check=False).returncode:
        hidden = "sh", "-c", 'mv app other && cp "$0" app && ./app count && mv other app', program
    assert hottest(trace(*hidden)).case.id == "function count"


def test_a_split_debug_file_gives_names_and_lines_unless_it_is_of_another_build(trace, program):
    subprocess.run(["objcopy", "--only-keep-debug", program, "app.debug"], check=True)
    subprocess.run(["objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program, "app"], check=True)
    part = hottest(trace("./app", "count"))
    assert (part.case.id, Path(part.sites[0].source).name) == ("function count", line_of(SOURCE, "the add"))
    build(Path("app.debug"), "g++", *FLAGS, "-O1")
    assert hottest(trace("./app", "count")).case.id == "function unnamed code in the program"


def test_without_libdw_it_says_what_to_install_and_records_the_rest(trace, program, monkeypatch):
    monkeypatch.setattr(unwinding, "LIBDW", "libdw-that-is-not-there.so")
    monkeypatch.setattr(recording, "unwinding_library", unwinding.unwinding_library.__wrapped__)
    run = trace(program, "count")
    assert "install elfutils' libdw" in warnings(run)
    assert hottest(run).case.id == "function count"


@pytest.mark.slow
def test_numbas_functions_have_names(trace, program):
    script = """
import numba
@numba.njit
def settle(steps):
    x = 1.0
    for _ in range(steps):
        x = x * 0.9 + 1
    return x
settle(3 * 10**8)
"""
    assert any("settle" in each.case.id for each in trace(sys.executable, "-c", script).measurements)


def test_generated_code_is_named_by_a_perf_map_and_by_a_jitdump(tmp_path):
    name = b"fused_loop\0"
    record = (0).to_bytes(4, "little") + (56 + len(name)).to_bytes(4, "little") + bytes(24)
    record += (0x5000).to_bytes(8, "little") + (0x40).to_bytes(8, "little") + bytes(8) + name
    header = b"DTiJ" + (1).to_bytes(4, "little") + (40).to_bytes(4, "little") + bytes(28)
    (tmp_path / "jit-7.dump").write_bytes(header + record + record[:9])
    names = JitNames()
    names.files = {tmp_path / "jit-7.dump", tmp_path / "perf-7.map"}
    assert (names.find(0x5010), names.find(0x7000)) == (Generated(0x5000, 0x40, "fused_loop"), None)
    (tmp_path / "perf-7.map").write_text("7000 b py::step:/work dir/model.py\n")
    assert names.find(0x7004).name == "py::step:/work dir/model.py"


def test_a_scripts_frames_come_from_its_perf_map(trace, program, tmp_path):
    """The program stands in for an interpreter: it writes a loop into fresh memory, and names it as Python does."""
    loop = {"x86_64": "48ffcf75fbc3", "aarch64": "000400f1e1ffff54c0035fd6"}[os.uname().machine]
    script = f"""
import ctypes, mmap, os
memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
memory.write(bytes.fromhex("{loop}"))
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
open(f"/tmp/perf-{{os.getpid()}}.map", "a").write(f"{{address:x}} 10 py::step:model.py\\n")
ctypes.CFUNCTYPE(None, ctypes.c_long)(address)(10**9)
"""
    assert usual_line(trace(sys.executable, "-S", "-c", script), "running") == "model.py"


def test_the_rows_stay_few_and_keep_their_totals():
    kept, owner = rows.Rows(lambda each: at(each)), function("walk")
    places = [at(owner, number) for number in range(1, 300)]
    hot = rows.Key("running", 1, (places[0],), None, None)
    for batch in range(3):
        for number in range(rows.MOST_ROWS):
            stack = tuple(places[(number + batch) * step % 293] for step in range(1, 12))
            kept.add(rows.Key("running", number % 64, (*stack, places[number // 293]), None, None), 0.001, 0.001, 1)
        kept.add(hot, 5, 5, 5000)
        kept.bound()
    found = list(kept.of(0))
    assert len(found) <= rows.MOST_ROWS
    assert sum(row.times for row in found) == 3 * (rows.MOST_ROWS + 5000)
    assert [row.seconds for row in found if row.stack == hot.stack and row.thread is not None] == [15]
