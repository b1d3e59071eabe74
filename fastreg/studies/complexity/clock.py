"""The clock of every series that gets a verdict. Workers import this file."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fastreg.measure.timing import Clock, clock_for

T = TypeVar("T")

_SCHEDULER = Path("/proc/thread-self/schedstat")  # nanoseconds running, and waiting to run


def clocked(measure: Callable[[Clock], T], threads: int | None) -> tuple[T, float]:
    """Call `measure` with a clock that stops while another program has this thread's processor.

    In wall time, load steepens a series: a short call fits in one time slice, and a long one has
    to wait. Processor time would miss a solver's other threads and processes, so it serves only
    where the system does not report the waiting.

    Returns what `measure` does, and the load: the wall time that passed, over this clock's.
    """
    if not _SCHEDULER.exists():
        return _with_load(measure, clock_for(threads))
    with _SCHEDULER.open("rb", buffering=0) as counters:

        def waited() -> int:
            return int(os.pread(counters.fileno(), 100, 0).split()[1])

        def clock() -> float:
            while True:  # the two readings must not lie on either side of a wait
                before, now = waited(), time.perf_counter_ns()
                if waited() == before:
                    return (now - before) / 1e9

        return _with_load(measure, clock)


def _with_load(measure: Callable[[Clock], T], clock: Clock) -> tuple[T, float]:
    wall, own = time.perf_counter(), clock()
    result = measure(clock)
    own = clock() - own
    return result, max((time.perf_counter() - wall) / own, 1.0)
