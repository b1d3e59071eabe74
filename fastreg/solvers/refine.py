"""Iterative refinement: correct a direct solve with gradients taken in doubled precision.

Rounding the Gram matrix costs κ units in the last place. The gradient at that answer, computed
almost exactly from the rows, gives a correction through the same factor, and each correction
shrinks the error by about κ times the rounding unit again.
"""

import numpy as np

from ..core import threads
from ..core.layout import UNWEIGHTED, aligned_zeros, by_rows, dense, flat, row_blocks
from ..core.problem import Problem
from ..kernels.residual import add_gradient, advance, collapse
from ..kernels.simd import LANES
from .fit import EPS, Fit, RowProducts

_MAX_STEPS = 8


def refine(fit: Fit, problem: Problem) -> None:
    """Bring `fit` to the exact minimiser, rounded."""
    d, factor, mean, weight = problem.d, fit.factor, fit.mean, fit.weight
    assert not isinstance(factor, RowProducts)
    rows = problem.replace(X=by_rows(problem.X)) if problem.is_sparse else problem
    shrink = min(1.0, EPS * factor.condition)
    for target, coef in enumerate(fit.coef):
        theta = np.zeros((2, d + 1))  # high and low parts of the slopes and the intercept
        theta[0, :d], theta[0, d] = coef, fit.intercept[target]
        for _ in range(_MAX_STEPS):
            sums = _exact_sums(rows, target, theta)
            mean_residual = sums[d] / weight if problem.fit_intercept else 0.0
            gradient = sums[:d] - sums[d] * mean[:d]
            if problem.l2:
                gradient -= problem.l2 * weight * theta[0, :d]
            step = factor.solve(gradient)
            advance(theta, step, mean, mean_residual)
            fit.n_passes += 1
            if (np.abs(step) * (shrink / EPS) <= np.abs(theta[0, :d])).all():
                break
        coef[:], fit.intercept[target] = theta[0, :d], theta[0, d]
        fit.rss[target] = max(0.0, sums[d + 1] - sums[d] * mean_residual - gradient @ step)


def _exact_sums(problem: Problem, target: int, theta: np.ndarray) -> np.ndarray:
    """[X, 1, r]' S r for the residual r of `theta`, rounded once."""
    X, y, weights, d = (
        problem.X,
        problem.targets[:, target : target + 1],
        problem.weights,
        problem.d,
    )
    ranges = threads.split(problem.n, threads.thread_count(4 * problem.n * d))
    sums = aligned_zeros(len(ranges) * (d + 2) * 2 * LANES).reshape(len(ranges), d + 2, -1)

    def add(part: int) -> None:
        panel, rows = aligned_zeros((d + LANES + 3) * LANES), ranges[part]
        for block in row_blocks(rows, d) if problem.is_sparse else [rows]:
            x, given = dense(X[block]), UNWEIGHTED if weights is None else weights[block]
            add_gradient(flat(x), flat(y[block]), given, len(x), theta, panel, sums[part])

    threads.run(add, range(len(ranges)), len(ranges))
    out = np.empty(d + 2)
    collapse(sums, out)
    return out
