"""Worker processes, one a library, so that a solver that hangs or dies costs only its own turn."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

import psutil

from fastreg.measure.race.entrants import Job
from fastreg.measure.race.serve import START_UP, Failure, Solving, listen, send

T = TypeVar("T")

# A new interpreter, unlike multiprocessing, does not run the user's script again.
_LAUNCH = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.serve import main; main()"
_THREAD_VARIABLES = [f"{pool}_NUM_THREADS" for pool in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")]
# NumPy and SciPy each bundle an OpenBLAS whose idle threads spin for about 0.1 s, which can slow a
# solver that uses both several times over. This cuts the spin to 2^22 cycles, a millisecond or two.
_SHORT_SPIN = {"OPENBLAS_THREAD_TIMEOUT": "22"}
_CLOSED = object()


class Workers:
    """Starts each library's worker when it is first needed, and again after a death.

    A worker is suspended between its turns. Idle BLAS and OpenMP threads spin, and would otherwise
    take cores from whichever worker is timed next.
    """

    def __init__(self, threads: int, timeout: float) -> None:
        self.timeout = timeout
        self._environment = {
            **_SHORT_SPIN,
            **os.environ,
            **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
        }
        self._running: dict[str, _Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for library in list(self._running):
            self.retire(library)

    def retire(self, library: str) -> None:
        """End the library's worker, if it has one."""
        if library in self._running:
            self._running.pop(library).kill()

    def call(
        self,
        library: str,
        job: Job | None,
        function: Callable[..., T],
        *arguments: object,
        timeout: float | None = None,
    ) -> T:
        """`function(job, clock, *arguments)` in the library's worker. Raises Failure."""
        if library not in self._running:
            self._running[library] = _Worker(self._environment)
        try:
            return self._running[library].call(job, function, arguments, timeout or self.timeout)
        except Failure as failure:
            if failure.status in ("timeout", "crashed"):
                self.retire(library)
            raise


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        # In a process group of its own it misses Ctrl-C, and the system ends it if it is orphaned
        # while suspended.
        self._process = psutil.Popen(
            [sys.executable, "-c", _LAUNCH, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            process_group=0,
            pipesize=2**20,
        )
        self._replies: SimpleQueue[Any] = listen(self._process.stdout, lambda: _CLOSED)
        self._job: Job | None = None

    def call(
        self, job: Job | None, function: Callable[..., T], arguments: tuple, timeout: float
    ) -> T:
        new_job, self._job = None if job is self._job else job, job
        longest = START_UP + 2 * timeout
        with suppress(BrokenPipeError, psutil.NoSuchProcess):  # the reply will tell of the death
            self._process.resume()
            send(self._process.stdin, (function, arguments, new_job, longest + 1))
        reply = self._await(timeout, time.monotonic() + longest)
        with suppress(psutil.NoSuchProcess):
            self._process.suspend()
        if isinstance(reply, Failure):
            raise reply
        return reply

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [*self._process.children(recursive=True), self._process]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _await(self, timeout: float, deadline: float) -> Any:
        reply: Any = Solving(False)
        while isinstance(reply, Solving):
            allowed = timeout if reply.running else START_UP
            try:
                reply = self._replies.get(timeout=max(0, min(allowed, deadline - time.monotonic())))
            except Empty:
                if self._process.poll() is None:
                    raise Failure("timeout", f"no answer within {allowed:.3g} s") from None
                reply = _CLOSED  # a child of the dead worker still holds the pipe open
        if reply is _CLOSED:
            with suppress(psutil.TimeoutExpired):
                self._process.wait(1)
            code = int(self._process.returncode or 0)
            cause = f"signal {-code}" if code < 0 else f"exit code {code}"
            raise Failure("crashed", f"its process ended with {cause}")
        return reply
