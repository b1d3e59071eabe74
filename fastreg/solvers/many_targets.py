"""More targets than `Moments` should hold: X'X is factored once, and X'Y is one product."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastreg.core.limits import UNREFINED_CONDITION
from fastreg.core.problem import Problem
from fastreg.core.products import guess_means, target_products
from fastreg.core.sample import target_groups
from fastreg.core.triangular import blas_for
from fastreg.solvers.fit import Fit, RowProducts
from fastreg.solvers.refine import refine

_LEAST_KEPT = 1 / 16  # of a target's squares after centring, or its guessed mean has cost a digit


@np.errstate(all="ignore")
def fit_many_targets(problem: Problem, by_cholesky: Callable[[Problem], Fit | None]) -> Fit | None:
    """The fit of all targets through the factor of the first one's. None if there are few.

    Also None for what groups of targets handle better: sparse or ill-conditioned X, and values
    that are not finite or cannot be squared.
    """
    rows, d = problem.rows, problem.d
    if len(target_groups(rows)) == 1 or not isinstance(rows.X, np.ndarray) or rows.known_moments:
        return None
    first = by_cholesky(problem.for_targets(slice(0, 1)))
    if first is None or first.moments is None or isinstance(first.factor, RowProducts):
        return None
    shift = np.zeros(d + rows.n_targets)
    if problem.fit_intercept:
        shift = guess_means(rows.X, rows.Y, rows.weights)
        shift[:d] = first.mean[:d]
    cross, (sums, squares) = target_products(rows.X, rows.Y, rows.weights, shift)
    x_mean, y_mean, tss = shift[:d], shift[d:], squares
    if problem.fit_intercept:
        cross -= np.outer(first.moments.mean_low[:d], sums)
        y_mean, tss = y_mean + sums / first.weight, squares - sums**2 / first.weight
    underflowed = (squares < 1e-280 * first.weight) & ((sums != 0) | cross.any(axis=0))
    if underflowed.any() or not (np.isfinite(squares) & (tss >= _LEAST_KEPT * squares)).all():
        return None
    with blas_for(d):
        coef = np.ascontiguousarray(first.factor.solve(cross).T)
        intercept, terms = y_mean - coef @ x_mean, coef**2 @ x_mean**2
    rss = np.maximum(tss - np.einsum("td,dt->t", coef, cross), 0.0)
    fit = replace(
        first,
        coef=coef,
        intercept=intercept,
        rss=rss,
        tss=tss,
        mean=np.concatenate([x_mean, y_mean]),
        n_passes=first.n_passes + 1,
        moments=None,
        route="many targets",
    )
    # The test of `kernels.normal.assess`, for each target apart.
    cancellation = np.sqrt(np.fmax(terms / (intercept**2 + tss / first.weight), 1.0))
    inexact = (first.factor.condition * cancellation > UNREFINED_CONDITION) | (rss < 1e-8 * tss)
    refine(fit, problem, np.flatnonzero(inexact).tolist())
    return fit
