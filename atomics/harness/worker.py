"""A fresh pytest process that measures the cases which the runner names, one at a time.

Usage: python -m atomics.harness.worker READ_FD WRITE_FD [MODULE_TO_PRELOAD]...
"""

import os
import signal
import sys
import threading
from collections.abc import Generator
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module
from io import StringIO
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO

import msgspec
import pytest

from atomics.errors import UserError
from atomics.harness import plugin
from atomics.harness.suite import case_of
from atomics.kokkos.tool_variables import tool_setting
from atomics.kokkos.tools_interface import current_tool
from atomics.model import Measurement
from atomics.model.protocol import PROTOCOL_VERSION, Plan, Reply, Request, Selection
from atomics.toolchain.shipped import own_benches

NO_FIXTURE = "the test asks for neither the measure nor the benchmark fixture"


class Server:
    """A pytest plugin that runs the tests which the runner asks for, in place of pytest's own loop."""

    def __init__(self, inbox: SimpleQueue[bytes], outbox: BinaryIO, selection: Selection | None = None) -> None:
        self._inbox, self._outbox, self._selection = inbox, outbox, selection or Selection()
        self._refusal: str | None = None

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):  # the signal's default action also ends a hang outside Python
            signal.setitimer(signal.ITIMER_REAL, self._selection.import_seconds or 0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self) -> None:
        """The file is imported. What follows may compile for minutes."""
        signal.setitimer(signal.ITIMER_REAL, 0)

    pytest_collectreport = pytest_pycollect_makeitem

    def pytest_exception_interact(self, node: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value.__cause__ or call.excinfo.value
            self._refusal = f"{node.path}: {type(error).__name__}: {error}"

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        plugin.suite_of(session.config)
        try:
            return (yield)
        except pytest.UsageError as error:
            self._refusal = self._refusal or str(error)
            return True

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        suite = plugin.suite_of(session.config)
        benches = [item for item in session.items if "benchmark" in getattr(item, "fixturenames", ())]
        items = {case_of(item).id: item for item in benches}
        if len(items) < len(benches):
            twin = next(item for item in benches if items[case_of(item).id] is not item)
            self._refusal = f"two benches are both {case_of(twin).id}; give their files different names"
        if self._refusal:
            self._send(Plan(refusal=self._refusal))
            return True
        others = [_no_bench(item) for item in session.items if item not in benches]
        own = {case_id for case_id, item in items.items() if _only_measures(item)}
        planned = [*map(_planned, benches)]
        if self._selection.rehearse:
            suite.rehearse([each.case for each in planned if each.status == "ok" and each.case.id in own])
        self._send(Plan([*planned, *others], *suite.facts()))
        while request := msgspec.json.decode(self._inbox.get(), type=Request | None):
            suite.request, suite.visits, used = request, 1, suite.backends_used
            if request.work and request.case_id in own:  # it has been through pytest once, in the first process
                suite.visit(case_of(items[request.case_id]))
            else:
                session.config.hook.pytest_runtest_protocol(item=items[request.case_id], nextitem=None)
            refusal = str(suite.refusal) if suite.refusal else None
            controls, facts = (
                suite.controls.so_far(request.process),
                suite.facts() if suite.backends_used > used else None,
            )
            found = suite.measurements.pop(request.case_id)
            if found.code and found.mechanism == "library" and not self._selection.knows_library:
                found.code = replace(found.code, mechanism="unknown")
            self._send(Reply(found, refusal, controls, facts, suite.visits))
        return True

    def _send(self, message: Plan | Reply) -> None:
        self._outbox.write(msgspec.json.encode(message) + b"\n")
        self._outbox.flush()


def _only_measures(item: Any) -> bool:
    """As the suite's own benches do. A user's may set things up around the call."""
    arguments = item._fixtureinfo.argnames
    return arguments == ("measure", "case") and Path(item.function.__code__.co_filename).parent == own_benches()


def _planned(item: pytest.Item) -> Measurement:
    if skip := item.get_closest_marker("skip"):
        return Measurement(case_of(item), "skipped", skip.kwargs.get("reason") or next(iter(skip.args), "skipped"))
    return Measurement(case_of(item))


def _no_bench(item: Any) -> Measurement:
    """A misspelt fixture is an error, as it is in pytest."""
    known = {"request", *item._fixtureinfo.name2fixturedefs} if isinstance(item, pytest.Function) else None
    if known and (unknown := [name for name in item.fixturenames if name not in known]):
        return Measurement(case_of(item), "failed", f"there is no fixture named {unknown[0]}")
    return Measurement(case_of(item), "skipped", NO_FIXTURE)


def _pytest_arguments(selection: Selection) -> list[str]:
    paths = [Path(file).absolute() for file in selection.files] or [own_benches()]
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    return [
        *("-c", str(Path(__file__).with_suffix(".ini")), f"--rootdir={root}", "--noconftest", "-q", "--tb=no"),
        *("-p", "no:cacheprovider", "-p", "pytest_benchmark.plugin", "--benchmark-quiet", "--benchmark-max-time=0.1"),
        f"--benchmark-storage={Path(__file__).parent}",  # never written to; a missing one would be made
        f"--atomics-profile={selection.profile}",
        *(f"--atomics-axis={axis}" for axis in selection.axes),
        *([] if selection.device is None else [f"--atomics-device={selection.device}"]),
        *([] if selection.kokkos is None else [f"--atomics-kokkos={selection.kokkos}"]),
        *(["-k", f" {selection.keyword}"] if selection.keyword else []),  # the space keeps "-x" from being a flag
        *map(str, paths),
    ]


def _listen(descriptor: int, inbox: SimpleQueue[bytes]) -> None:
    with os.fdopen(descriptor, "rb") as lines:
        for line in lines:
            inbox.put(line)
    # The runner is gone. A kernel that spins must not outlive it, nor must a program that was started here.
    os.killpg(os.getpid(), signal.SIGKILL)


def _load_tool() -> Plan:
    try:
        current_tool()
    except UserError as error:
        return Plan(refusal=str(error))
    return Plan()


def main() -> None:
    reading, writing = map(int, sys.argv[1:3])
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(reading, inbox), daemon=True).start()
    for module in sys.argv[3:]:
        import_module(module)
    os.write(writing, f"idle {PROTOCOL_VERSION}\n".encode())
    capture = "fd"
    if tool_setting(os.environ):
        inbox.get()
        os.write(writing, msgspec.json.encode(_load_tool()) + b"\n")
        capture = "sys"  # what the tool prints, and nothing of pytest's, goes to the log that the runner passes on
    selection = msgspec.json.decode(inbox.get(), type=Selection)
    with os.fdopen(writing, "wb") as outbox, redirect_stdout(StringIO() if capture == "sys" else sys.stdout):
        server = Server(inbox, outbox, selection)
        pytest.main([f"--capture={capture}", *_pytest_arguments(selection)], plugins=[plugin, server])


if __name__ == "__main__":
    main()
