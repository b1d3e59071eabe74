"""Least squares and ridge with no more rows than columns, through the N x N matrix X X'."""

import numpy as np
from scipy.linalg import blas, lapack

from ..core.layout import dense
from ..core.problem import Problem
from ..core.triangular import scaled_cholesky
from .fit import EPS, Fit, RowProducts

_MAX_CONDITION = 1e6


def centred_rows(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """A centred, weighted copy of [X, Y], and its means (zeros if there is no intercept)."""
    d, weights = problem.d, problem.weights
    rows = np.empty((problem.n, d + problem.targets.shape[1]))
    rows[:, :d], rows[:, d:] = dense(problem.X), problem.targets
    mean = np.zeros(rows.shape[1])
    with np.errstate(invalid="ignore", over="ignore"):
        if problem.fit_intercept:
            share = np.ones(problem.n) if weights is None else weights
            mean = rows[share.argmax()].copy()  # taking a row first leaves constants exactly zero
            rows -= mean
            rest = blas.dgemv(1 / share.sum(), rows.T, share)
            rows -= rest
            mean += rest
        if weights is not None:
            rows *= np.sqrt(weights)[:, None]
    squares = np.einsum("ij,ij->j", rows, rows)
    if not np.isfinite(squares).all() or rows[:, squares < 1e-280].any():
        problem.refuse_values()
    return rows, mean


def fit_wide(problem: Problem) -> Fit | None:
    """w = X'(X X' + ridge I)^-1 y in N^2 D flops; None if the rows are too nearly dependent."""
    n, d, ridge = problem.n, problem.d, problem.l2 * problem.total_weight
    rows, mean = centred_rows(problem)
    Y = rows[:, d:].copy()
    rows[:, d:] = 0.0
    products = blas.dsyrk(1.0, rows.T, trans=1, lower=1).T
    system = products
    if problem.fit_intercept:
        # Centring makes X X' singular along the root of the weights. Y has no part there either,
        # so lifting that eigenvalue changes nothing.
        null = np.ones(n) if problem.weights is None else np.sqrt(problem.weights)
        system = products + np.outer(null, null * (products.trace() / n / (null @ null)))
    lower, scale, condition = scaled_cholesky(system, n, ridge)
    offset = np.square(mean[:d]).sum() * problem.total_weight * EPS
    if not condition <= _MAX_CONDITION or offset > products.trace():
        return None
    dual, coef, residual = np.zeros_like(Y), np.zeros((rows.shape[1], Y.shape[1])), Y
    for _ in range(2):  # the second round restores the digits that forming X X' lost
        right = (residual - ridge * dual) * scale[:, None]
        step = lapack.dpotrs(lower, right, lower=1)[0] * scale[:, None]
        dual += step
        coef += blas.dgemm(1.0, rows.T, step)
        residual = Y - blas.dgemm(1.0, rows.T, coef, trans_a=1)
    factor = RowProducts(products, np.count_nonzero(scale) - problem.fit_intercept)
    intercept = mean[d:] - (mean[:d, None] * coef[:d]).sum(axis=0)
    rss = np.square(residual).sum(axis=0)
    tss, weight, used = np.square(Y).sum(axis=0), problem.total_weight, problem.weighted_rows
    return Fit(
        coef[:d].T.copy(), intercept, rss, tss, mean, weight, used, factor, "NormalEquations", 5
    )
