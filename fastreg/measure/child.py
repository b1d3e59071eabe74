"""The parent's half of a child process that answers messages, and can be suspended and killed."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import IO, Any

import psutil

from fastreg.measure.race.serve import listen, send

_CLOSED = object()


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
