"""A child process that can be suspended and killed, and the messages that pass to and from it."""

import os
import pickle
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

import numpy as np
import psutil

_CLOSED = object()


def send(pipe: IO[bytes], message: object) -> None:
    """Write a message, with its arrays' bytes apart from the rest."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    pickle.dump((head, [buffer.raw().nbytes for buffer in buffers]), pipe)
    for buffer in buffers:
        pipe.write(buffer.raw())
    pipe.flush()


def _receive(pipe: BufferedReader) -> object:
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


class Child:
    """A process that reads pickled requests on its standard input and replies on its output.

    It leads a process group of its own. So it misses Ctrl-C, whatever it starts is suspended with
    it, and the system ends it if it is orphaned while suspended.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        folder: Path | None = None,
        log: IO[bytes] | None = None,
    ) -> None:
        self._process = psutil.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            process_group=0,
            pipesize=2**20,
        )
        self._replies = listen(self._process.stdout, lambda: _CLOSED)

    def send(self, message: object) -> None:
        """Resume the child and send it a request. If it has died, `receive` reports that."""
        self._set_running(True)
        with suppress(BrokenPipeError):
            send(self._process.stdin, message)

    def receive(self, timeout: float) -> Any:
        """Return the next reply. Raises TimeoutError, or ChildProcessError if the child died."""
        try:
            reply = self._replies.get(timeout=min(max(0, timeout), threading.TIMEOUT_MAX))
        except Empty:
            if self._process.poll() is None:
                raise TimeoutError from None
            reply = _CLOSED  # a descendant of the dead child still holds the pipe open
        if reply is _CLOSED:
            with suppress(psutil.TimeoutExpired):
                self._process.wait(1)
            code = int(self._process.returncode or 0)
            cause = f"signal {-code}" if code < 0 else f"exit code {code}"
            raise ChildProcessError(f"its process ended with {cause}")
        return reply

    def suspend(self) -> None:
        """Stop it until the next request: idle BLAS and OpenMP threads spin, and take cores."""
        self._set_running(False)

    def kill(self) -> None:
        """End the child and everything that it started."""
        kill_tree(self._process)
        if os.name == "posix":  # the group also holds descendants whose own parent has died
            self._signal_group(signal.SIGKILL)
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _set_running(self, running: bool) -> None:
        if os.name == "posix":
            self._signal_group(signal.SIGCONT if running else signal.SIGSTOP)
        else:
            with suppress(psutil.NoSuchProcess):
                (self._process.resume if running else self._process.suspend)()

    def _signal_group(self, number: int) -> None:
        # macOS answers EPERM for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)


def kill_tree(root: psutil.Popen) -> None:
    """Kill a process and its descendants, and wait for the process."""
    with suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    root.wait()
