"""The worker's side of a measurement: it times an entrant's call, or finds its peak memory."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fastreg.measure.calls import Answer, Instance
from fastreg.measure.memory import peak_growth
from fastreg.measure.monitor import MonitoredInstance, TimedRun
from fastreg.measure.race.entrants import Entrant
from fastreg.measure.race.serve import SolveTimer
from fastreg.measure.timing import sample

WAKE_UP = 0.02
"""Seconds. After a suspension, waking threads and filling caches would distort a shorter call."""


@dataclass(frozen=True)
class TimedAnswer:
    """An answer and its time. For a generator, `curve` holds some of the earlier iterates.

    `counts` and `errors` then say where each of its fits was stopped.
    """

    answer: Answer
    seconds: float
    curve: list[TimedRun] = field(default_factory=list)
    counts: Sequence[int] = ()
    errors: Sequence[float] = ()

    def repeats(self, other: "TimedAnswer") -> bool:
        """Say whether a generator took the same course in both runs, but for rounding."""
        return self.counts == other.counts and np.allclose(self.errors, other.errors, 1e-3, 0)


@dataclass(frozen=True)
class RunRequest:
    """One entrant at one setting. A `trial` reports its curve to the parent as it goes.

    `known` holds the iterates that each fit of a generator is expected to take.
    """

    entrant: Entrant
    setting: float | None
    trial: bool = False
    known: Sequence[int] = ()

    def time(self, instance: Instance, timer: SolveTimer, min_time: float) -> TimedAnswer:
        """Take one sample. If the call compiled or imported anything, take another instead."""
        call = _RepeatableCall(self, instance, timer.report if self.trial else None)
        modules = len(sys.modules)
        timer.start()
        seconds = sample(call, min_time, call.clock, call.reset, WAKE_UP)
        if timer.compiler_seconds or len(sys.modules) > modules:
            timer.start()
            seconds = sample(call, min_time, call.clock, call.reset, WAKE_UP)
        answer = self.entrant.read(call.result)
        if (monitor := call.monitor) and any(monitor.counts):
            answer = replace(answer, iterations=sum(monitor.counts))
            return TimedAnswer(answer, seconds, monitor.curve, monitor.counts, monitor.errors)
        return TimedAnswer(answer, seconds)

    def first_call(self, instance: Instance, timer: SolveTimer) -> tuple[float, float]:
        """Return the seconds of the imports and one call, and how many of them were Numba's."""
        began = time.perf_counter()
        call = _RepeatableCall(self, instance)
        timer.start()
        call()
        seconds = call.clock() - began
        self.entrant.read(call.result)  # raises if the call returned no answer
        return seconds, timer.compiler_seconds

    def peak_bytes(self, instance: Instance, timer: SolveTimer) -> float:
        """Return the most memory that one call holds beyond its input."""
        return peak_growth(_RepeatableCall(self, instance))


class _RepeatableCall:
    """An entrant's call, which keeps its latest result and has a clock that stops for scoring."""

    def __init__(
        self,
        request: RunRequest,
        instance: Instance,
        report: Callable[[TimedRun], object] | None = None,
    ) -> None:
        self._request, self._instance, self._report = request, instance, report
        self._call = request.entrant.call_at(instance, request.setting)
        self.monitor = instance.monitor if isinstance(instance, MonitoredInstance) else None
        self.result: object = None

    def __call__(self) -> None:
        if self.monitor:
            self.monitor.begin(time.perf_counter, self._report, self._request.known)
        self.result = self._call()

    def clock(self) -> float:
        return time.perf_counter() - (self.monitor.scoring_seconds if self.monitor else 0.0)

    def reset(self) -> None:
        """Free the last result. A user's solver gets new arrays, since it may have changed them."""
        entrant = self._request.entrant
        if entrant.user and self.result is not None:
            self._call = entrant.call_at(self._instance, self._request.setting)
        self.result = None
