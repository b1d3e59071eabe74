"""Least squares and ridge with no more rows than columns, through the N x N matrix X X'."""

import numpy as np
from scipy.linalg import blas, lapack

from fastreg.core import threads
from fastreg.core.layout import dense, flat, read_only
from fastreg.core.problem import Problem
from fastreg.core.products import shifted_products
from fastreg.core.triangular import blas_for, scaled_cholesky, singular_root
from fastreg.kernels.centred_copy import centred_copy
from fastreg.solvers.fit import EPS, UNREFINED, Fit, RowProducts
from fastreg.solvers.rank import noise

_MAX_CONDITION = 1e6


def centred_rows(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """A centred, weighted copy of [X, Y], and its means (zeros if there is no intercept)."""
    X, Y, n, d = dense(problem.X), problem.targets, problem.n, problem.d
    weights = read_only(np.ones(n)) if problem.weights is None else problem.weights
    anchor = int(weights.argmax()) if problem.fit_intercept else -1
    rows, mean = np.empty((n, d + Y.shape[1])), np.zeros(d + Y.shape[1])

    def copy(part: slice) -> bool:
        return centred_copy(flat(X[:, part]), weights, anchor, mean[part], rows, part.start)

    count = threads.thread_count(2 * n * d)
    usable = all(threads.run(copy, threads.split(d, count), count))
    if not (usable and centred_copy(flat(Y), weights, anchor, mean[d:], rows, d)):
        problem.refuse_values()
    return rows, mean


def row_products(rows: np.ndarray) -> np.ndarray:
    """The upper triangle of rows rows'."""
    n, d = rows.shape
    return np.triu(shifted_products(rows.T, np.empty((d, 0)), None, np.zeros(n))[:n, :n])


def fit_wide(problem: Problem) -> Fit | None:
    """w = X'(X X' + ridge I)^-1 y in N^2 D flops; None if the rows are too nearly dependent."""
    n, d, weight = problem.n, problem.d, problem.total_weight
    rows, mean = centred_rows(problem)
    ridge, products = problem.l2 * weight, row_products(rows[:, :d])
    # Centring makes X X' singular along the root of the weights, and so may repeated rows. No
    # answer can fit Y in such a direction: take it out of Y, and lift its eigenvalue.
    share = np.ones(n) if problem.weights is None else problem.weights
    null = np.sqrt(share / weight)[:, None][:, : int(problem.fit_intercept)]
    system = _lifted(products, null)
    lower, scale, condition = scaled_cholesky(system, n, ridge)
    Y, tss, unfitted = rows[:, d:].copy(), np.square(rows[:, d:]).sum(axis=0), 0.0
    if (
        condition > _MAX_CONDITION
        and (more := _null_rows(system, rows[:, :d], mean[:d], weight)) is not None
    ):
        lower, scale, condition = scaled_cholesky(_lifted(system, more), n, ridge)
        null, unfitted = np.hstack([null, more]), more @ (more.T @ Y)
        Y -= unfitted
    rounding = np.square(mean[:d]).sum() * weight * EPS
    if not condition <= _MAX_CONDITION or rounding > products.trace():
        return None

    def correct(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step = lapack.dpotrs(lower, residual * scale[:, None], lower=1)[0] * scale[:, None]
        change = blas.dgemm(1.0, rows.T, step)
        change[d:] = 0.0
        return step, change

    with blas_for(Y.shape[1] + min(n, 64)):
        dual, coef = correct(Y)
        if condition > UNREFINED:  # restore the digits that forming X X' lost
            step, change = correct(Y - blas.dgemm(1.0, rows.T, coef, trans_a=1) - ridge * dual)
            dual, coef = dual + step, coef + change
    residual = np.where(scale[:, None] > 0, ridge * dual, Y) + unfitted
    return Fit(
        coef=coef[:d].T.copy(),
        intercept=mean[d:] - np.einsum("j,jk->k", mean, coef),
        rss=np.square(residual).sum(axis=0),
        tss=tss,
        mean=mean,
        weight=weight,
        rows=problem.weighted_rows,
        factor=RowProducts(products, int(np.count_nonzero(scale)) - null.shape[1]),
        method="NormalEquations",
        n_passes=5 if condition > UNREFINED else 3,
    )


def _lifted(products: np.ndarray, null: np.ndarray) -> np.ndarray:
    return products + np.einsum("ik,jk->ij", null * (products.trace() / len(null)), null)


def _null_rows(
    products: np.ndarray, rows: np.ndarray, mean: np.ndarray, weight: float
) -> np.ndarray | None:
    """Orthonormal combinations of rows that vanish in every column, where a few do."""
    n, d = rows.shape
    found = singular_root(products, d)
    if found is None:
        return None
    with blas_for(n):
        null = np.linalg.qr(found[1].T)[0]
        errors = noise(np.sqrt(np.einsum("ij,ij->j", rows, rows)), mean, weight, n)
        return null if (np.abs(null.T @ rows) <= errors).all() else None
