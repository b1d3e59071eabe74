"""Runs of one solver on one problem, turned into counts and times by the harness's own ε.

Scoring is many small products. BLAS does them on one thread, and so has none spinning in a timing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

import fastreg
from fastreg.core.threads import serial_blas
from fastreg.data.catalogue import NamedProblem
from fastreg.data.synthetic import standardised
from fastreg.measure.recorder import Rows
from fastreg.measure.scoring import Scorer, Trace
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import interleave, sample
from fastreg.studies.momentum import MomentumSettings
from fastreg.studies.momentum.spectrum import HessianSpectrum

SETTLED_BELOW = 1e-3
"""A run has settled below ε only if it was followed until its error was this many times ε."""
_MIN_TIME = 2e-4


@dataclass(frozen=True)
class Method:
    """A solver. `beta` and `step` (in 1/L) are known where they were chosen from the spectrum."""

    name: str
    solver: Any  # one of fastreg's iterative solvers, whose options differ
    beta: float | None = None
    step: float | None = None


@dataclass
class IterationCount:
    """The iterations and the time that one method needs for one ε: see docs/momentum.md."""

    solver: str
    beta: float | None
    step: float | None
    epsilon: float
    status: RunStatus
    first: int | None
    settled: int | None
    predicted: int | None = None
    passes: float | None = None
    seconds: float | None = None
    seconds_low: float | None = None
    seconds_high: float | None = None


@dataclass(frozen=True)
class Trajectory:
    """The ε of a method's every iterate."""

    method: Method
    trace: Trace
    diverged: bool

    def count(self, epsilon: float) -> IterationCount:
        """Find when the run first reached `epsilon`, and from when it stayed there."""
        first = None if self.diverged else self.trace.first(epsilon)
        followed = self.trace.epsilons[-1] <= SETTLED_BELOW * epsilon
        settled = self.trace.settled(epsilon) if followed else None
        status = RunStatus.CENSORED if first is None else RunStatus.CONVERGED
        if self.diverged:
            status = RunStatus.DIVERGED
        name, beta, step = self.method.name, self.method.beta, self.method.step
        return IterationCount(name, beta, step, epsilon, status, first, settled)


def follow(problem: fastreg.Problem, method: Method, max_iter: int, trace: Trace) -> Trajectory:
    """Run the method with its own stopping rule off, until the trace has seen enough."""
    solver = replace(method.solver, tol=0, max_iter=max_iter)
    with serial_blas():
        status = fastreg.solve(problem, solver, callback=trace).status
    return Trajectory(method, trace, status is fastreg.Status.DIVERGED)


class StudiedProblem:
    """A least-squares problem, with its certified optimum and its spectrum."""

    def __init__(self, data: NamedProblem, settings: MomentumSettings) -> None:
        self.settings, self.n, self.d = settings, data.n, data.d
        with serial_blas():
            X, y = data.draw(settings.seed)
            if not isinstance(X, np.ndarray):  # the spectrum needs it dense
                X = standardised(X.toarray())
            self.problem, self.scorer = fastreg.Problem(X, y), Scorer(X, y)
            self.spectrum = HessianSpectrum.of(self.scorer.data.dense(), self.scorer.data.y)
        self.columns: dict[str, object] = {"problem": data.title, "n": self.n, "d": self.d}
        self.columns["kappa"] = self.spectrum.kappa

    def heavy_ball(self, name: str, beta: float, step: float) -> Method:
        """Make momentum with a given β and step. Its iterates may come from the Gram matrix."""
        rate = step / float(self.spectrum.values[0])
        solver = fastreg.Momentum(beta=beta, step=rate, precompute=self.n > self.d)
        return Method(name, solver, beta, step)

    def follow(self, method: Method, max_iter: int, stop_below: float) -> Trajectory:
        """Run the method, scoring every iterate."""
        return follow(self.problem, method, max_iter, Trace(self.scorer, stop_below))

    def timed_counts(self, methods: Sequence[Method]) -> Rows:
        """Count each method's iterations to each ε, and time the shortest of those runs."""
        counts = [(method, count) for method in methods for count in self._counts(method)]
        self._add_times(counts)
        return (self.columns | vars(count) for _, count in counts)

    def _counts(self, method: Method) -> Iterator[IterationCount]:
        """The counts, beside the spectrum's prediction or with the method's passes over X."""
        epsilons, max_iter = self.settings.epsilons, self.settings.max_iter
        trajectory = self.follow(method, max_iter, SETTLED_BELOW * min(epsilons))
        for count in map(trajectory.count, epsilons):
            if method.beta is not None and method.step is not None:
                count.predicted = self.spectrum.first(
                    method.beta, method.step, count.epsilon, max_iter
                )
                count.passes = count.first  # what it took to know the spectrum is not charged
            elif count.first:
                count.passes = self._fixed_run(method, count.first)().n_passes
            yield count

    def _add_times(self, counts: list[tuple[Method, IterationCount]]) -> None:
        """Time as many of the converged runs as the setting `timing` allows, shortest first."""
        repeats, allowance, calls = self.settings.repeats, self.settings.timing, {}
        for passes, k in sorted((c.passes, k) for k, (_, c) in enumerate(counts) if c.passes):
            allowance -= (repeats + 1) * passes * self._step_seconds
            if allowance < 0:
                break
            method, count = counts[k]
            calls[k] = self._fixed_run(method, count.first or 0)
        rng = np.random.default_rng(self.settings.seed)
        for k, times in interleave(calls, repeats, rng, _MIN_TIME).items():
            count = counts[k][1]
            count.seconds_low, count.seconds, count.seconds_high = np.quantile(times, [0, 0.5, 1])

    def _fixed_run(self, method: Method, iterations: int) -> partial[fastreg.Solution]:
        """The call that takes that many steps, each passing over X, after its own set-up."""
        solver = replace(method.solver, tol=0, max_iter=iterations, precompute=False)
        return partial(fastreg.solve, self.problem, solver)

    @cached_property
    def _step_seconds(self) -> float:
        """The rough cost of one step."""
        steps = int(np.clip(1e7 / (self.n * self.d), 4, 500))
        call = self._fixed_run(self.heavy_ball("", 0, 1), steps)
        return sample(call, min_time=0, warm_up=np.inf) / steps
