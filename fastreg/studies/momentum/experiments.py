"""The experiments, each of which yields the rows of one task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

import fastreg
from fastreg.core.threads import serial_blas
from fastreg.data import synthetic
from fastreg.measure.scoring import Scorer, Trace
from fastreg.studies.momentum import MomentumSettings
from fastreg.studies.momentum.counting import (
    WATCHED,
    Method,
    Subject,
    add_times,
    count,
    follow,
)
from fastreg.studies.momentum.findings import ADAPTIVE, BEST_GD, CG, FIXED, GD, NESTEROV, POLYAK
from fastreg.studies.momentum.spectrum import polyak, stability_limit

Rows = Iterator[dict[str, Any]]

# The search for the best pair: 1 - β as a multiple of Polyak's, the step as a share of its limit.
_FRICTIONS = (0.25, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2, 4)
_REACHES = (0.8, 0.95, 0.99)
_CURVE_POINTS, _CURVE_FLOOR = 150, 1e-16


def rivals(subject: Subject) -> list[Method]:
    """Four methods that are told the spectrum, and three that are told nothing."""
    kappa = subject.spectrum.kappa
    return [
        subject.heavy_ball(GD, 0, 1),
        subject.heavy_ball(BEST_GD, 0, 2 * kappa / (kappa + 1)),
        subject.heavy_ball(FIXED, 0.9, 1),
        subject.heavy_ball(POLYAK, *polyak(kappa)),
        Method(NESTEROV, fastreg.Nesterov()),
        Method(ADAPTIVE, fastreg.AdaptiveMomentum()),
        Method(CG, fastreg.ConjugateGradient()),
    ]


def solvers(subject: Subject, settings: MomentumSettings) -> Rows:
    """Every method to every ε."""
    return _timed(subject, rivals(subject), settings)


def grid(
    subject: Subject, settings: MomentumSettings, betas: Sequence[float], steps: Sequence[float]
) -> Rows:
    """Momentum at each pair of β and step."""
    pairs = product(betas, steps)
    return _timed(subject, [subject.heavy_ball("Momentum", *pair) for pair in pairs], settings)


def tuning(subject: Subject, settings: MomentumSettings) -> Rows:
    """A grid about Polyak's pair. A run is stopped once it cannot beat the best before it."""
    beta, step = polyak(subject.spectrum.kappa)
    nearest_first = sorted(_FRICTIONS, key=lambda friction: abs(np.log(friction)))
    betas = dict.fromkeys(max(0.0, 1 - friction * (1 - beta)) for friction in nearest_first)
    pairs = [(beta, step), *((b, reach * stability_limit(b)) for b in betas for reach in _REACHES)]
    best, epsilon = settings.max_iter, min(settings.epsilons)
    for pair in pairs:
        row = subject.follow(subject.heavy_ball("Momentum", *pair), best, epsilon).count(epsilon)
        best = row.first or best
        yield subject.columns | vars(row)


def curves(subject: Subject, settings: MomentumSettings) -> Rows:
    """The error at evenly spaced iterations, over a few times what Polyak's pair needs."""
    length = min(settings.max_iter, int(35 * subject.spectrum.kappa**0.5))
    stride = -(-length // _CURVE_POINTS)
    for method in [*rivals(subject), subject.heavy_ball("Momentum, β = 0.99", 0.99, 1)]:
        errors = subject.follow(method, length, _CURVE_FLOOR).trace.epsilons
        for k in range(0, len(errors), stride):
            if errors[k] > _CURVE_FLOOR:
                yield subject.columns | {"solver": method.name, "iteration": k, "error": errors[k]}


def stopping(subject: Subject, settings: MomentumSettings) -> Rows:
    """The true error where the loss first changes by under ε times the initial excess loss."""
    for beta, epsilon in product((0, 0.9, 0.99, 0.999), settings.epsilons):
        threshold = epsilon * subject.scorer.initial_excess
        solver = subject.heavy_ball("", beta, 1).solver
        solver = replace(solver, stop="loss_change", tol=threshold, max_iter=settings.max_iter)
        solution = fastreg.solve(subject.problem, solver)
        yield subject.columns | {
            "solver": "Momentum",
            "beta": beta,
            "step": 1,
            "epsilon": epsilon,
            "status": "stopped" if solution.n_iter < settings.max_iter else "censored",
            "iteration": solution.n_iter,
            "error": subject.scorer.epsilon(solution.coef),
        }


def size(n: int, d: int, settings: MomentumSettings) -> Rows:
    """Momentum at step 1/L on one shape, at the fixed κ."""
    with serial_blas():
        X, y = synthetic.conditioned(n, d, settings.kappa, seed=settings.seed)
        subject = Subject("synthetic", X, y)
    return grid(subject, settings, settings.size_betas, [1.0])


def sweeps(n: int, d: int, correlation: float, settings: MomentumSettings) -> Rows:
    """Plain cyclic coordinate descent on one lasso problem, at each penalty."""
    method = Method("Coordinate descent", fastreg.CoordinateDescent(working_sets=False))
    columns = {"problem": "lasso", "n": n, "d": d, "correlation": correlation}
    drawn = synthetic.gaussian(
        n, d, correlation=correlation, support=d // 4 + 1, seed=settings.seed
    )
    with serial_blas():
        X, y = shortened(*drawn)
        for penalty in settings.penalties:
            l1 = penalty * np.abs(y @ X).max() / len(X)
            trace = Trace(Scorer(X, y, l1, fit_intercept=False), WATCHED * min(settings.epsilons))
            problem = fastreg.Problem(X, y, l1=l1, fit_intercept=False)
            run = follow(problem, method, settings.max_iter, trace)
            for epsilon in settings.epsilons:
                yield columns | {"penalty": penalty} | vars(run.count(epsilon))


def shortened(X: np.ndarray, y: np.ndarray) -> synthetic.XY:
    """At most D + 1 rows with the loss of the centred data, and so with the same iterates."""
    joined = np.column_stack([X, y])
    factor = np.linalg.qr(joined - joined.mean(axis=0), mode="r")
    factor *= np.sqrt(len(factor) / len(X))
    return factor[:, :-1], factor[:, -1]


def _timed(subject: Subject, methods: list[Method], settings: MomentumSettings) -> Rows:
    found = count(subject, methods, settings)
    add_times(subject, found, settings.repeats, settings.timing, settings.seed)
    return (subject.columns | vars(row) for _, row in found)
