"""A worker's main loop: takes pickled requests on standard input, replies on standard output."""

import faulthandler
import os
import pickle
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

import numpy as np

from fastreg.measure.status import RunStatus

START_UP = 300.0
"""Seconds allowed for what is not solving: imports, compilation, receiving the data."""


@dataclass(frozen=True)
class Solving:
    """Tells the parent whether the timeout is running."""

    running: bool


class Failure(Exception):
    """Why a request gave no result: one of the statuses, and a sentence."""

    def __init__(self, status: RunStatus, detail: str) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail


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


def send(pipe: IO[bytes], message: object) -> None:
    """Write a message, with its arrays' bytes apart from the rest."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    pickle.dump((head, [buffer.raw().nbytes for buffer in buffers]), pipe)
    for buffer in buffers:
        pipe.write(buffer.raw())
    pipe.flush()


def _receive(pipe: BufferedReader) -> Any:
    head, sizes = pickle.load(pipe)
    # NumPy asks for huge pages and pickle does not, which would slow every pass over X.
    buffers = [np.empty(size, np.uint8) for size in sizes]
    if [pipe.readinto(buffer.data) for buffer in buffers] != sizes:
        raise EOFError
    return pickle.loads(head, buffers=buffers)


def listen(pipe: BufferedReader, on_close: Callable[[], object]) -> SimpleQueue[Any]:
    """Fill a queue from the pipe, in a thread. The result of `on_close` is the last message."""
    messages: SimpleQueue[Any] = SimpleQueue()

    def pump() -> None:
        try:
            with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    messages.put(_receive(pipe))
        finally:
            messages.put(on_close())

    threading.Thread(target=pump, daemon=True).start()
    return messages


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
    if type(error).__name__ == "UnsupportedProblem":  # by name: importing it would load Numba
        return Failure(RunStatus.UNSUPPORTED, str(error))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    file = Path(frame.filename)
    in_harness = file.is_relative_to(Path(__file__).parents[1]) or file.name.startswith("<")
    place = "" if in_harness else f" ({file.name}, line {frame.lineno})"
    return Failure(RunStatus.ERROR, f"{type(error).__name__}: {str(error)[:300]}{place}")
