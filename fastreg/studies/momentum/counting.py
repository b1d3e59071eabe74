"""Runs of one solver on one problem, turned into counts and times by the harness's own ε."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

import fastreg
from fastreg.measure.scoring import Scorer, Trace
from fastreg.measure.timing import interleave
from fastreg.studies.momentum import MomentumSettings
from fastreg.studies.momentum.spectrum import Spectrum

WATCHED = 1e-3
"""A run has settled below ε only if it was followed until its error was this many times ε."""

# Scoring is many small products. On one thread it leaves no BLAS worker spinning into a timing.
one_thread = partial(ThreadpoolController().limit, limits=1)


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


class Subject:
    """A least-squares problem, with its certified optimum and its spectrum."""

    def __init__(self, name: str, X: np.ndarray, y: np.ndarray) -> None:
        self.problem = fastreg.Problem(X, y)
        self.n, self.d = X.shape
        with one_thread():
            self.scorer = Scorer(X, y)
            self.spectrum = Spectrum.of(self.scorer.data.dense(), self.scorer.data.y)
        self.columns = {"problem": name, "n": self.n, "d": self.d, "kappa": self.spectrum.kappa}

    def heavy_ball(self, name: str, beta: float, step: float) -> Method:
        """Momentum with a given β and step. Its iterates may come from the Gram matrix."""
        rate = step / float(self.spectrum.values[0])
        solver = fastreg.Momentum(beta=beta, step=rate, precompute=self.n > self.d)
        return Method(name, solver, beta, step)

    def trace(self, method: Method, max_iter: int, stop_below: float = -np.inf) -> Trace:
        """ε of every iterate, with the solver's own stopping rule off."""
        trace = Trace(self.scorer, stop_below)
        solver = replace(method.solver, tol=0, max_iter=max_iter)
        fastreg.solve(self.problem, solver, callback=trace)
        return trace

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


def counts_of(method: Method, trace: Trace, epsilons: Sequence[float]) -> list[Count]:
    """When the run first reached each ε, and from when it stayed there."""
    errors = trace.epsilons
    # A stable heavy ball can overshoot at first, but it does not end on its highest error.
    diverged = errors[-1] > 1 and errors[-1] == errors.max()
    counts = []
    for epsilon in epsilons:
        first = None if diverged else trace.first(epsilon)
        settled = trace.settled(epsilon) if errors[-1] <= WATCHED * epsilon else None
        status = "diverged" if diverged else "censored" if first is None else "converged"
        counts.append(Count(method.name, method.beta, method.step, epsilon, status, first, settled))
    return counts


def count(
    subject: Subject, methods: Sequence[Method], settings: MomentumSettings
) -> list[tuple[Method, Count]]:
    """Each method's counts, beside the spectrum's prediction or with its passes over X."""
    found = []
    with one_thread():
        for method in methods:
            trace = subject.trace(method, settings.max_iter, WATCHED * min(settings.epsilons))
            for row in counts_of(method, trace, settings.epsilons):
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
