"""Loaded by every pytest session in the environment, so it imports what is heavy only for a bench."""

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from atomics.errors import UserError
from atomics.model.protocol import PROFILES

if TYPE_CHECKING:
    from atomics.harness.suite import Suite

_SUITE: pytest.StashKey["Suite"] = pytest.StashKey()


def suite_of(config: pytest.Config) -> "Suite":
    """The session's suite, made on first use."""
    if _SUITE not in config.stash:
        from atomics.harness.suite import Suite

        config.stash[_SUITE] = Suite(config)
    return config.stash[_SUITE]


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("atomics", "atomics-bench").addoption
    add("--atomics-profile", choices=list(PROFILES), default="default", help="How many cases and rounds.")
    add("--atomics-axis", action="append", default=[], metavar="NAME=V1,V2", help="Replace an axis's values.")
    add("--atomics-device", type=int, metavar="N", help="The CUDA device to measure.")
    add("--atomics-kokkos", metavar="PREFIX", help="Also time this Kokkos installation.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "sweep: cases for an atomics-bench test; made by Family.sweep")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marks = list(metafunc.definition.iter_markers("sweep"))
    if marks and "measure" in metafunc.fixturenames:
        cases = suite_of(metafunc.config).expand([mark.args[0] for mark in reversed(marks)])
        metafunc.parametrize("case", cases, ids=[case.id.partition("[")[2][:-1] for case in cases])


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    in_use = _SUITE in config.stash or config.getoption("atomics_axis")
    try:
        if in_use:
            suite_of(config).select(items)
        yield  # -k
        if in_use:
            suite_of(config).mark_unsupported(items)
    except UserError as error:
        raise pytest.UsageError(str(error)) from error


class ReplayClock:
    """pytest-benchmark's timer for times that were measured elsewhere: it reads what it was last set to."""

    __name__ = "kernel_time"
    now = 0.0

    def __call__(self) -> float:
        return self.now

    def replay(self, benchmark: Any, rounds: list[float]) -> None:
        remaining = iter(rounds)

        def rewind() -> None:
            self.now = 0.0

        def advance() -> None:
            self.now = next(remaining, 0.0)

        benchmark.pedantic(advance, setup=rewind, rounds=len(rounds))


@pytest.fixture
def _replay_clock(request: pytest.FixtureRequest) -> ReplayClock:
    clock = ReplayClock()
    given = request.node.get_closest_marker("benchmark")
    request.node.add_marker(pytest.mark.benchmark(**{**(given.kwargs if given else {}), "timer": clock}), append=False)
    return clock


@pytest.fixture
def measure(request: pytest.FixtureRequest, _replay_clock: ReplayClock, benchmark: Any) -> Callable[[Any], None]:
    """Time and verify a `CudaKernel`, a `NumbaKernel` or one of the suite's cases, in seconds per operation."""

    def run(subject: Any) -> None:
        measurement = suite_of(request.config).measure(request.node, subject, once=benchmark.disabled)
        case = measurement.case
        benchmark.fullname, benchmark.params = case.id, case.params
        benchmark.group = benchmark.group or case.family
        _replay_clock.replay(benchmark, measurement.samples[0].rounds)

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Function) -> Generator[None]:
    try:
        return (yield)
    except BaseException:
        # pytest-benchmark would save the timing of a test that fails after its timed call.
        if "_replay_clock" in getattr(item, "funcargs", {}):
            benchmark: Any = item.funcargs["benchmark"]
            benchmark.has_error = True
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if _SUITE in item.config.stash and "benchmark" in getattr(item, "fixturenames", ()):
        suite_of(item.config).record(item, report, call.excinfo.value if call.excinfo else None)
    return report


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_json(config: pytest.Config, output_json: dict[str, Any]) -> None:
    if _SUITE in config.stash:
        from atomics.store.format import annotate

        annotate(output_json, suite_of(config).as_run())


def pytest_terminal_summary(config: pytest.Config, terminalreporter: Any) -> None:
    if _SUITE in config.stash:
        for line in suite_of(config).notes():
            terminalreporter.write_line(f"atomics: {line}", yellow=True)
