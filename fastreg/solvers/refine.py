"""Iterative refinement: correct a direct solve with gradients taken in doubled precision.

Rounding the Gram matrix costs κ units in the last place. The gradient at that answer, computed
almost exactly from the rows, gives a correction through the same factor, and each correction
shrinks the error by about κ times the rounding unit again.
"""

from collections.abc import Iterable

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import UNWEIGHTED, aligned_zeros, dense, flat, row_blocks, take_rows
from fastreg.core.limits import EPS
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.kernels.residual import add_gradient, advance, centred_gradient
from fastreg.kernels.simd import LANES
from fastreg.solvers.fit import Fit, RowProducts

FLOPS_PER_ENTRY = 52  # a pass's 26 operations, each as costly as a matrix product's two flops
_MAX_STEPS = 8


def refine(
    fit: Fit, problem: Problem, targets: Iterable[int] | None = None, rounding: float = EPS
) -> None:
    """Bring the `targets` of `fit`, by default all, to the exact minimiser, rounded.

    `rounding` is the relative error in the entries of the matrix that was factored.
    """
    d, factor, mean, weight = problem.d, fit.factor, fit.mean, fit.weight
    assert not isinstance(factor, RowProducts)
    rows = problem.rows.by_rows()
    shrink = min(1.0, rounding * factor.condition)
    gradient, ridge = np.empty(d), problem.l2 * weight
    for target in range(len(fit.coef)) if targets is None else targets:
        theta = np.zeros((2, d + 1))  # high and low parts of the slopes and the intercept
        coef = theta[0, :d]
        coef[:], theta[0, d] = fit.coef[target], fit.intercept[target]
        for _ in range(_MAX_STEPS):
            sums = exact_sums(rows, target, theta)
            total, squares = centred_gradient(sums, mean, ridge, coef, gradient)
            level = total / weight if problem.fit_intercept else 0.0
            change, gain = advance(theta, gradient, factor.solve(gradient), mean, level)
            fit.n_passes += 1
            if change * shrink <= EPS:
                break
        fit.coef[target], fit.intercept[target] = coef, theta[0, d]
        fit.rss[target] = max(0.0, squares - total * level - gain)


def exact_sums(rows: Rows, target: int, theta: np.ndarray) -> np.ndarray:
    """Each thread's part of [X, 1, r]' S r, for the residual r of `theta`. Sparse X is CSR."""
    X, weights, d = rows.X, rows.weights, rows.d
    ranges = threads.split(rows.n, threads.thread_count(4 * rows.n * d))
    sums = aligned_zeros(len(ranges) * (d + 2) * 2 * LANES).reshape(len(ranges), d + 2, -1)

    def add(part: int) -> None:
        for block in row_blocks(ranges[part], d) if rows.is_sparse else [ranges[part]]:
            x, y = dense(take_rows(X, block)), rows.Y[block, target : target + 1]
            given = UNWEIGHTED if weights is None else weights[block]
            add_gradient(flat(x), flat(y), given, len(x), theta, sums[part])

    threads.run(add, range(len(ranges)), len(ranges))
    return sums
