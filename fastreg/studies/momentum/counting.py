"""Runs of one solver on one problem, turned into counts and times by the harness's own ε.

Scoring is many small products. BLAS does them on one thread, and so has none spinning in a timing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

import fastreg
from fastreg.core.threads import serial_blas
from fastreg.measure.scoring import Scorer, Trace
from fastreg.measure.timing import interleave
from fastreg.studies.momentum import MomentumSettings
from fastreg.studies.momentum.spectrum import Spectrum

WATCHED = 1e-3
"""A run has settled below ε only if it was followed until its error was this many times ε."""


@dataclass(frozen=True)
class Method:
    """A solver. `beta` and `step` (in 1/L) are known where they were chosen from the spectrum."""

    name: str
    solver: Any
    beta: float | None = None
    step: float | None = None


@dataclass
class Count:
    """One method to one ε. `status` is converged, censored or diverged; see docs/momentum.md."""

    solver: str
    beta: float | None
    step: float | None
    epsilon: float
    status: str
    first: int | None
    settled: int | None
    predicted: int | None = None
    passes: float | None = None
    seconds: float | None = None
    seconds_low: float | None = None
    seconds_high: float | None = None


@dataclass(frozen=True)
class Run:
    """The ε of a method's every iterate."""

    method: Method
    trace: Trace
    diverged: bool

    def count(self, epsilon: float) -> Count:
        """When the run first reached `epsilon`, and from when it stayed there."""
        first = None if self.diverged else self.trace.first(epsilon)
        watched = self.trace.epsilons[-1] <= WATCHED * epsilon
        settled = self.trace.settled(epsilon) if watched else None
        status = "diverged" if self.diverged else "censored" if first is None else "converged"
        method = self.method
        return Count(method.name, method.beta, method.step, epsilon, status, first, settled)


def follow(problem: fastreg.Problem, method: Method, max_iter: int, trace: Trace) -> Run:
    """Run the method with its own stopping rule off, until the trace has seen enough."""
    solver = replace(method.solver, tol=0, max_iter=max_iter)
    with serial_blas():
        status = fastreg.solve(problem, solver, callback=trace).status
    return Run(method, trace, status is fastreg.Status.DIVERGED)


class Subject:
    """A least-squares problem, with its certified optimum and its spectrum."""

    def __init__(self, name: str, X: np.ndarray, y: np.ndarray) -> None:
        self.problem = fastreg.Problem(X, y)
        self.n, self.d = X.shape
        self.scorer = Scorer(X, y)
        self.spectrum = Spectrum.of(self.scorer.data.dense(), self.scorer.data.y)
        self.columns = {"problem": name, "n": self.n, "d": self.d, "kappa": self.spectrum.kappa}

    def heavy_ball(self, name: str, beta: float, step: float) -> Method:
        """Momentum with a given β and step. Its iterates may come from the Gram matrix."""
        rate = step / float(self.spectrum.values[0])
        solver = fastreg.Momentum(beta=beta, step=rate, precompute=self.n > self.d)
        return Method(name, solver, beta, step)

    def follow(self, method: Method, max_iter: int, stop_below: float) -> Run:
        """Run the method, scoring every iterate."""
        return follow(self.problem, method, max_iter, Trace(self.scorer, stop_below))

    def exactly(self, method: Method, iterations: int) -> partial[Any]:
        """The call that takes that many steps, each passing over X, after its own set-up."""
        solver = replace(method.solver, tol=0, max_iter=iterations, precompute=False)
        return partial(fastreg.solve, self.problem, solver)

    @cached_property
    def step_seconds(self) -> float:
        """Roughly what one step costs, to tell which runs there is time to time."""
        steps = int(np.clip(1e7 / (self.n * self.d), 4, 500))
        call = self.exactly(self.heavy_ball("", 0, 1), steps)
        return interleave({0: call}, 1, np.random.default_rng(0), min_time=0)[0][0] / steps


def count(
    subject: Subject, methods: Sequence[Method], settings: MomentumSettings
) -> list[tuple[Method, Count]]:
    """Each method's counts, beside the spectrum's prediction or with its passes over X."""
    found = []
    for method in methods:
        run = subject.follow(method, settings.max_iter, WATCHED * min(settings.epsilons))
        for row in map(run.count, settings.epsilons):
            if method.beta is not None and method.step is not None:
                choice = method.beta, method.step
                row.predicted = subject.spectrum.first(*choice, row.epsilon, settings.max_iter)
                row.passes = row.first  # what it took to know the spectrum is not charged
            elif row.first:
                row.passes = subject.exactly(method, row.first)().n_passes
            found.append((method, row))
    return found


def add_times(
    subject: Subject, found: list[tuple[Method, Count]], repeats: int, allowance: float, seed: int
) -> None:
    """Time as many of the converged runs as the allowance of seconds holds, shortest first."""
    calls = {}
    for passes, k in sorted((row.passes, k) for k, (_, row) in enumerate(found) if row.passes):
        allowance -= (repeats + 1) * passes * subject.step_seconds
        if allowance < 0:
            break
        method, row = found[k]
        calls[k] = subject.exactly(method, row.first or 0)
    for k, times in interleave(calls, repeats, np.random.default_rng(seed), 2e-4).items():
        row = found[k][1]
        row.seconds_low, row.seconds, row.seconds_high = np.quantile(times, [0, 0.5, 1])
