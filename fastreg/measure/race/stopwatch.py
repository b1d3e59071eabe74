"""The worker's side of a measurement: it times an entrant's call, or finds its peak memory."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, cast

from fastreg.measure.calls import Answer, Instance
from fastreg.measure.memory import peak_growth
from fastreg.measure.race.entrants import Entrant
from fastreg.measure.race.serve import SolveTimer
from fastreg.measure.timing import sample

if TYPE_CHECKING:
    from fastreg.measure.scoring import Scorer

MAX_ITERATES = 100_000
WAKE_UP = 0.02
"""Seconds. After a suspension, waking threads and filling caches would distort a shorter call."""
_CURVE_SPACING = 1.3


@dataclass(frozen=True)
class TimedRun:
    """The error that a solver reached at one setting, and the time that it took."""

    seconds: float
    error: float
    iterations: int | None = None
    setting: float | None = None


@dataclass(frozen=True)
class TimedAnswer:
    """An answer and its time. For a generator, `curve` holds some of the earlier iterates."""

    answer: Answer
    seconds: float
    curve: list[TimedRun] = field(default_factory=list)


@dataclass(frozen=True)
class RunRequest:
    """One entrant at one setting. A generator is followed until `scorer` finds it at `target`."""

    entrant: Entrant
    setting: float | None
    scorer: Scorer | None
    target: float

    def time(self, instance: Instance, timer: SolveTimer, min_time: float) -> TimedAnswer:
        """Take one sample. If the call compiled or imported anything, take another instead."""
        call = _RepeatableCall(self, instance)
        modules = len(sys.modules)
        timer.start()
        seconds = sample(call, min_time, call.clock, call.reset, WAKE_UP)
        if timer.compiler_seconds or len(sys.modules) > modules:
            timer.start()
            seconds = sample(call, min_time, call.clock, call.reset, WAKE_UP)
        answer = self.entrant.read(call.result)
        if call.curve:
            answer = replace(answer, iterations=call.curve[-1].iterations)
        return TimedAnswer(answer, seconds, call.curve[:-1])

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

    def __init__(self, request: RunRequest, instance: Instance) -> None:
        self._request, self._instance = request, instance
        self._call = request.entrant.call_at(instance, request.setting)
        self._scoring_seconds = 0.0
        self.result: object = None
        self.curve: list[TimedRun] = []

    def __call__(self) -> None:
        if self._request.scorer is None:
            self.result = self._call()
        else:
            self._follow(self._request.scorer)

    def clock(self) -> float:
        return time.perf_counter() - self._scoring_seconds

    def reset(self) -> None:
        """Free the last result. A user's solver gets new arrays, since it may have changed them."""
        entrant = self._request.entrant
        if entrant.user and self.result is not None:
            self._call = entrant.call_at(self._instance, self._request.setting)
        self.result, self.curve = None, []

    def _follow(self, scorer: Scorer) -> None:
        """Run a generator until it meets the target. The curve ends with its last iterate."""
        began, last, due = self.clock(), None, 1.0
        iterates = islice(cast(Iterable[object], self._call()), MAX_ITERATES)
        for count, iterate in enumerate(iterates, 1):
            paused, self.result = self.clock(), iterate
            coef = self._request.entrant.read(iterate).values
            error = scorer.epsilon(coef) if coef.shape == scorer.coef.shape else math.inf
            last = TimedRun(paused - began, error, count)
            if count >= due:
                self.curve.append(last)
                due = count * _CURVE_SPACING
            self._scoring_seconds += self.clock() - paused
            if error <= self._request.target or math.isinf(error):
                break
        if last is None:
            raise ValueError("the generator yielded nothing")
        if last is not self.curve[-1]:
            self.curve.append(last)
