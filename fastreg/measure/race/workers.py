"""Worker processes, one a library, so that a solver that hangs or dies costs only its own turn."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from fastreg.measure.calls import Instance
from fastreg.measure.child import Child
from fastreg.measure.monitor import TimedRun
from fastreg.measure.race.serve import START_UP, Failure, Solving
from fastreg.measure.status import RunStatus

T = TypeVar("T")

# A new interpreter, unlike multiprocessing, does not run the user's script again.
_LAUNCH = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.serve import main; main()"
_THREAD_VARIABLES = [f"{pool}_NUM_THREADS" for pool in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")]
# NumPy and SciPy each bundle an OpenBLAS whose idle threads spin for about 0.1 s, which can slow a
# solver that uses both several times over. This cuts the spin to 2^22 cycles, a millisecond or two.
_SHORT_SPIN = {"OPENBLAS_THREAD_TIMEOUT": "22"}


class Workers(AbstractContextManager["Workers"]):
    """Starts each library's worker when it is first needed, and again after a death.

    A worker is suspended between its turns, so it takes no core from the one that is timed next.
    """

    def __init__(self, threads: int, timeout: float) -> None:
        self.timeout = timeout
        self._environment = {
            **_SHORT_SPIN,
            **os.environ,
            **dict.fromkeys(_THREAD_VARIABLES, str(threads)),
        }
        self._environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask's, which slows allocations
        self._closed = False
        self._running: dict[str, Child] = {}
        self._holding: dict[str, Instance | None] = {}  # a worker keeps the last instance sent

    def __exit__(self, *exception: object) -> None:
        self._closed = True
        for library in list(self._running):
            self.retire(library)

    def retire(self, library: str) -> None:
        """End the library's worker, if it has one."""
        if library in self._running:
            self._running.pop(library).kill()
            del self._holding[library]

    def call(
        self,
        library: str,
        instance: Instance | None,
        function: Callable[..., T],
        *arguments: object,
        timeout: float | None = None,
    ) -> T:
        """Run `function(instance, timer, *arguments)` in the library's worker. Raises Failure."""
        if self._closed:  # by another thread, in the middle of a race
            raise RuntimeError("the workers have been ended")
        if library not in self._running:
            command = [sys.executable, "-c", _LAUNCH, *map(str, sys.path)]
            self._running[library], self._holding[library] = Child(command, self._environment), None
        worker, timeout = self._running[library], timeout or self.timeout
        unsent = None if instance is self._holding[library] else instance
        self._holding[library] = instance
        longest = START_UP + 2 * timeout
        worker.send((function, arguments, unsent, longest + 1))
        curve: list[TimedRun] = []
        try:
            reply = _final_reply(worker, timeout, time.monotonic() + longest, curve)
            worker.suspend()
        except Failure as failure:
            self.retire(library)
            reply = failure
        if isinstance(reply, Failure):
            reply.curve = curve
            raise reply
        return reply


def _final_reply(worker: Child, timeout: float, deadline: float, curve: list[TimedRun]) -> Any:
    """Wait for the result. The timeout applies only while the worker says that it is solving.

    The points that the worker reports of its latest call are kept in `curve`.
    """
    reply = Solving(False)
    while isinstance(reply, Solving | TimedRun):
        if isinstance(reply, Solving):
            allowed = timeout if reply.running else START_UP
            until = min(deadline, time.monotonic() + allowed)
        else:
            curve[:] = [reply] if reply.iterations == 1 else [*curve, reply]
        try:
            reply = worker.receive(until - time.monotonic())
        except TimeoutError:
            raise Failure(RunStatus.TIMEOUT, f"no answer within {allowed:.3g} s") from None
        except ChildProcessError as death:
            raise Failure(RunStatus.CRASHED, str(death)) from None
    return reply
