"""cProfile around the calls of a benchmark, and in the threads that it starts.

Numba reports a call of a compiled function to the profiler under that function's name.
"""

from __future__ import annotations

import cProfile
import sys
import threading
from collections.abc import Callable
from types import CodeType


class CallProfiler:
    """Make it before the benchmark is set up, which may start the threads."""

    def __init__(self) -> None:
        self._main = cProfile.Profile(builtins=False)  # C code counts as its caller's time
        self._threads: list[cProfile.Profile] = []
        self._calls = 0
        if sys.version_info < (3, 12):  # from then on, one profile sees every thread
            threading.setprofile(self._follow_thread)

    def watch(self, function: Callable[..., object]) -> Callable[..., object]:
        """Return the function with the profiler on during each call."""

        def watched(*args: object, **kwargs: object) -> object:
            self._calls += 1
            return self._main.runcall(function, *args, **kwargs)

        return watched

    def record(self, take_turn: Callable[[], object]) -> list[list[object]]:
        """Take a turn, and return its profile as one sample, in seconds per call.

        A row has a function, its own time, and its callees with the time spent under each.
        """
        self._calls = 0
        for profile in self._main, *self._threads:
            profile.clear()
        take_turn()
        others = [entry for profile in self._threads for entry in profile.getstats()]
        rows: list[object] = []
        for entry in [*self._main.getstats(), *others]:
            function = _describe(entry.code)
            if others and function[0] == threading.__file__:
                continue  # it waits for work that another thread's profile holds
            callees = [(_describe(call.code), call.totaltime) for call in entry.calls or ()]
            rows.append((function, entry.inlinetime / max(self._calls, 1), callees))
        return [rows] if self._calls else []

    def _follow_thread(self, *event: object) -> None:
        profile = cProfile.Profile(builtins=False)
        self._threads.append(profile)
        profile.enable()


def _describe(code: CodeType | str) -> tuple[str, int, str]:
    if isinstance(code, str):
        return "", 0, code
    return code.co_filename, code.co_firstlineno, getattr(code, "co_qualname", code.co_name)
