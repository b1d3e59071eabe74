"""Follows a solver's iterates: scores each off the clock, and stops the solver at the target.

Workers import this file, and the benchmark suites load it from the checkout, so it needs only NumPy
and its imports are relative.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from .calls import Instance

MAX_ITERATES = 100_000
"""The most iterates of one fit, or of one penalty of a path."""
_CURVE_SPACING = 1.3

Score = Callable[[np.ndarray], float | np.ndarray]
"""Takes D coefficients and returns an error. It must pickle."""


@dataclass(frozen=True)
class TimedRun:
    """The error that a solver reached at one setting, and the time that it took."""

    seconds: float
    error: float
    iterations: int | None = None
    setting: float | None = None
    test_error: float | None = None


class Monitor:
    """Judges the iterates of one fit, or of each fit along a path: `scores` has one for each.

    A single fit leaves a `curve` of some of its iterates.
    """

    def __init__(self, scores: Sequence[Score], target: float, test_error: Score | None = None):
        self._scores, self._target, self._test_error = scores, target, test_error
        self.scoring_seconds = 0.0
        self.begin(time.perf_counter)

    def begin(
        self,
        clock: Callable[[], float],
        report: Callable[[TimedRun], object] | None = None,
        known: Sequence[int] = (),
    ) -> None:
        """Start on a new call. `report` is told of each point of the curve as it is reached.

        If the number of iterates that each fit takes is `known`, the earlier ones go unscored.
        """
        self.curve: list[TimedRun] = []
        self.counts = [0] * len(self._scores)
        self.errors = [math.inf] * len(self._scores)  # of each fit's latest scored iterate
        self._known = known or [0] * len(self._scores)
        self._clock, self._report, self._due = clock, report, 1.0
        self._began = clock() - self.scoring_seconds

    def done(self, read: Callable[[], np.ndarray], fit: int = 0) -> bool:
        """Score the iterate that `read` returns, and say whether that fit should stop."""
        self.counts[fit] += 1
        if self.counts[fit] < self._known[fit]:
            return False
        paused = self._clock()
        coef = read()
        try:
            error = float(self._scores[fit](coef))
        except ValueError:  # the wrong shape, which the harness reports from the final answer
            error = math.inf
        count, self.errors[fit] = self.counts[fit], error
        done = error <= self._target or not math.isfinite(error) or count >= MAX_ITERATES
        if len(self._scores) == 1 and count >= self._due and not done:
            self._record(coef, paused - self.scoring_seconds - self._began, error, count)
        self.scoring_seconds += self._clock() - paused
        return done

    def _record(self, coef: np.ndarray, seconds: float, error: float, count: int) -> None:
        held_out = float(self._test_error(coef)) if self._test_error else None
        self.curve.append(TimedRun(seconds, error, count, test_error=held_out))
        self._due = count * _CURVE_SPACING
        if self._report:
            self._report(self.curve[-1])


@dataclass(frozen=True, eq=False)
class MonitoredInstance(Instance):
    """An instance as a user's solver gets it. The monitor travels with it, so it is sent once."""

    monitor: Monitor = field(kw_only=True)
