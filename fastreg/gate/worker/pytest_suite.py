"""A pytest plugin that collects the pytest-benchmark tests, and runs one at a time on request.

pytest sets up the fixtures and runs the test. Only the measuring inside `benchmark(...)` is ours.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import pytest
from asv_runner.benchmarks.time import TimeBenchmark

from .imports import OwnBuild
from .profiler import CallProfiler
from .protocol import TURN, Channel, ReportedFailure

# These follow the project's `addopts`, which often switch the benchmarks off.
_OPTIONS = ["--benchmark-enable", "--benchmark-only", "-m", "", "-s", "-qq", "--color=no"]
_PLUGINS_OFF = {"pytest_cov": "--no-cov", "xdist": "-n0", "pytest_timeout": "--timeout=0"}


def main(
    channel: Channel,
    finder: OwnBuild,
    folder: str,
    paths: list[str],
    files: list[str],
    temporary: str,
) -> int:
    os.chdir(folder)
    sys.path.insert(0, folder)  # as `python -m pytest` does
    plugins_off = [option for module, option in _PLUGINS_OFF.items() if find_spec(module)]
    finder.install()  # a plugin may import the project
    arguments = [*_OPTIONS, *plugins_off, "--tb=short", f"--basetemp={temporary}", *paths]
    return pytest.main(arguments, [Plugin(channel, finder, files)])


class Plugin:
    def __init__(self, channel: Channel, finder: OwnBuild, files: list[str]) -> None:
        self._channel, self._finder, self._files = channel, finder, files
        self._tests: dict[str, pytest.Function] = {}
        self._failures: list[str] = []
        self._profiler: CallProfiler | None = None
        self._measured = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Iterator[None]:
        self._finder.install()  # ahead of the finder with which pytest rewrites assertions
        if early_config.known_args_namespace.importmode == "importlib":
            self._finder.import_packages_with_tests()  # or pytest would load them by their paths
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        """Narrow the collection only now, when all paths have fixed the settings and test ids."""
        config.args = self._files or config.args

    def pytest_collectreport(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            last_line = crash.message.partition("\n")[0] if crash else ""
            self._failures.append(f"{report.longreprtext}\n{last_line}".strip())

    pytest_runtest_logreport = pytest_collectreport

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        for item in session.items:
            if isinstance(item, pytest.Function) and "benchmark" in item.fixturenames:
                self._tests[item.nodeid] = item
        self._channel.serve_jobs(self._discover, self._run)

    def _discover(self) -> dict[str, object]:
        entries = {
            name: {"id": name, "file": item.module.__file__} for name, item in self._tests.items()
        }
        return {"benchmarks": entries, "errors": "\n".join(self._failures)}

    def _run(self, job: dict[str, Any]) -> None:
        self._failures.clear()
        self._profiler = CallProfiler() if job["profile"] else None
        self._take_over_fixture()
        item = self._tests[job["id"]]
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        if self._failures:
            raise ReportedFailure("\n".join(self._failures))
        if not self._measured:  # it was skipped, or never called the fixture
            self._channel.serve_turns(lambda: None)

    def _take_over_fixture(self) -> None:
        from pytest_benchmark.fixture import BenchmarkFixture  # after pytest has loaded the plugin

        run_as_written = BenchmarkFixture.pedantic

        def call(fixture: Any, function: Callable[..., object], /, *args: Any, **kw: Any) -> object:
            watched = self._watch(function)
            settings = SimpleNamespace(timer=fixture._timer, **TURN)
            timed = TimeBenchmark("test", lambda: watched(*args, **kw), [settings])
            timed.do_setup()
            function(*args, **kw)  # the first call loads and compiles
            self._serve(lambda: timed.do_run()["samples"])
            return run_as_written(fixture, function, args, kw)  # the test may read its statistics

        def pedantic(fixture: Any, target: Callable[..., object], *args: Any, **kw: Any) -> object:
            """The test has fixed the number of calls, so they are all made in the first turn."""
            results: list[object] = []

            def take_turn() -> list[float]:
                if results:
                    return []
                results.append(run_as_written(fixture, self._watch(target), *args, **kw))
                return list(fixture.stats.stats.data)

            self._serve(take_turn)
            return results[0] if results else run_as_written(fixture, target, *args, **kw)

        BenchmarkFixture.__call__ = call  # type: ignore[method-assign, assignment]
        BenchmarkFixture.pedantic = pedantic  # type: ignore[method-assign, assignment]

    def _watch(self, function: Callable[..., object]) -> Callable[..., object]:
        return self._profiler.watch(function) if self._profiler else function

    def _serve(self, take_turn: Callable[[], list[float]]) -> None:
        if self._measured:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        self._measured, profiler = True, self._profiler
        self._channel.serve_turns(lambda: profiler.record(take_turn) if profiler else take_turn())
