"""A worker's main loop: takes pickled requests on standard input, replies on standard output."""

import faulthandler
import os
import sys
import time
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from fastreg.measure.child import listen, send
from fastreg.measure.monitor import TimedRun
from fastreg.measure.status import RunStatus

START_UP = 300.0
"""Seconds allowed for what is not solving: imports, compilation, receiving the data."""


@dataclass(frozen=True)
class Solving:
    """Tells the parent whether the timeout is running."""

    running: bool


class Failure(Exception):
    """Why a request gave no result: one of the statuses, and a sentence.

    `curve` holds the iterates that a solver had reached by then.
    """

    def __init__(self, status: RunStatus, detail: str) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail
        self.curve: list[TimedRun] = []


class SolveTimer:
    """Starts the parent's timeout, and holds it while Numba compiles or reads its cache."""

    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies
        self._listening = self._running = False
        self._depth, self._since = 0, 0.0
        self.compiler_seconds = 0.0

    def start(self) -> None:
        if not self._listening and "numba" in sys.modules:
            self._listen()
        self._running, self.compiler_seconds = True, 0.0
        send(self._replies, Solving(True))

    def report(self, point: TimedRun) -> None:
        """Send a point of a curve at once, so that it outlives a solver that stalls or dies."""
        send(self._replies, point)

    def stop(self) -> None:
        self._running = False

    def _listen(self) -> None:
        from numba.core import event

        hooks = {"on_start": lambda *_: self._nest(+1), "on_end": lambda *_: self._nest(-1)}
        event.register("numba:compiler_lock", type("Hooks", (event.Listener,), hooks)())
        self._listening = True

    def _nest(self, step: int) -> None:
        was_compiling, self._depth = self._depth > 0, self._depth + step
        if self._running and was_compiling != (self._depth > 0):
            self.compiler_seconds += was_compiling * (time.perf_counter() - self._since)
            self._since = time.perf_counter()
            send(self._replies, Solving(was_compiling))


def main() -> None:
    """Answer requests until the parent goes away, even if that is in the middle of a solve."""
    requests = listen(os.fdopen(os.dup(0), "rb"), on_close=lambda: os._exit(0))
    replies = os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(null, stream)
    warnings.simplefilter("ignore")
    timer, instance = SolveTimer(replies), None
    while True:
        function, arguments, new_instance, longest = requests.get()
        instance = new_instance or instance
        # Native code that hangs with the GIL held would outlive a parent that was killed.
        faulthandler.dump_traceback_later(longest, exit=True, file=null)
        try:
            reply = function(instance, timer, *arguments)
        except Exception as error:
            reply = _failure(error)
        faulthandler.cancel_dump_traceback_later()
        timer.stop()
        send(replies, reply)


def _failure(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if type(error).__name__ == "UnsupportedProblem":  # by name: importing it would load Numba
        return Failure(RunStatus.UNSUPPORTED, str(error))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    file = Path(frame.filename)
    in_harness = file.is_relative_to(Path(__file__).parents[1]) or file.name.startswith("<")
    place = "" if in_harness else f" ({file.name}, line {frame.lineno})"
    return Failure(RunStatus.ERROR, f"{type(error).__name__}: {str(error)[:300]}{place}")
