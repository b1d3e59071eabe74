"""The worker's side of a measurement: times one call, or finds its peak memory."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from fastreg.measure.memory import peak_growth
from fastreg.measure.race.entrants import Answer, Call, Job
from fastreg.measure.race.serve import Clock

if TYPE_CHECKING:
    from fastreg.measure.scoring import Scorer

MAX_ITERATES = 100_000
_CURVE_SPACING = 1.3
_SHORT_CALL = 0.02


@dataclass(frozen=True)
class Point:
    """How far a solver had got, and when."""

    seconds: float
    error: float
    iterations: int | None = None
    setting: float | None = None


@dataclass(frozen=True)
class Timed:
    """An answer and its time. Only a generator gives a `curve`."""

    answer: Answer
    seconds: float
    curve: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class Order:
    """One entrant at one setting. With a `scorer`, the call returns a generator to follow."""

    prepare: Callable[[Job, Any], Call]
    read: Callable[[Any], Answer]
    setting: float | None
    fresh_arrays: bool
    scorer: Scorer | None
    target: float

    def time(self, job: Job, clock: Clock, min_time: float) -> Timed:
        """One long call, or the best of as many short ones as fill `min_time`.

        The first call after a suspension wakes threads and fills caches, so a short one is never
        the only one. Nor is one that compiled or imported.
        """
        call = self.prepare(job, self.setting)
        modules = len(sys.modules)
        clock.start()
        result, seconds, curve = self._once(call)
        cold = clock.compiler_seconds > 0 or len(sys.modules) > modules
        if cold or seconds < max(min_time, _SHORT_CALL):
            clock.start()
            times = [seconds]
            deadline, going = time.perf_counter() + min_time, True
            while going:
                call = self.prepare(job, self.setting) if self.fresh_arrays else call
                result, seconds, curve = self._once(call)
                times.append(seconds)
                going = time.perf_counter() < deadline
            seconds = min(times)
        return Timed(self._answer(result, curve), seconds, curve)

    def first_call(self, job: Job, clock: Clock) -> tuple[Timed, float]:
        """The time of imports and one call, and how much of it was Numba's."""
        began = time.perf_counter()
        call = self.prepare(job, self.setting)
        clock.start()
        result, _, curve = self._once(call)
        seconds = time.perf_counter() - began
        return Timed(self._answer(result, curve), seconds), clock.compiler_seconds

    def peak_bytes(self, job: Job, clock: Clock) -> float:
        """The most memory that one call holds beyond its input."""
        call = self.prepare(job, self.setting)
        return peak_growth(lambda: self._once(call))

    def _once(self, call: Call) -> tuple[Any, float, list[Point]]:
        began = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - began
        if self.scorer is None:
            return result, seconds, []
        return self._follow(result, self.scorer, seconds)

    def _follow(
        self, iterates: Iterator[Any], scorer: Scorer, seconds: float
    ) -> tuple[Any, float, list[Point]]:
        """Run a generator until it meets the target, with the clock stopped while scoring."""
        curve: list[Point] = []
        iterate, last, due = None, None, 1.0
        resumed = time.perf_counter()
        for count, iterate in enumerate(islice(iterates, MAX_ITERATES), 1):
            seconds += time.perf_counter() - resumed
            coef = self.read(iterate).values
            error = scorer.epsilon(coef) if coef.shape == scorer.coef.shape else float("inf")
            last = Point(seconds, error, count)
            if not self.target < error < float("inf"):
                break
            if count >= due:
                curve.append(last)
                due = count * _CURVE_SPACING
            resumed = time.perf_counter()
        if last is None:
            raise ValueError("the generator yielded nothing")
        return iterate, seconds, curve if last in curve else [*curve, last]

    def _answer(self, result: Any, curve: list[Point]) -> Answer:
        answer = self.read(result)
        return replace(answer, iterations=curve[-1].iterations) if curve else answer
