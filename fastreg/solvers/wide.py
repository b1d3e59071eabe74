"""Least squares and ridge with no more rows than columns, through the N x N matrix X X'."""

import numpy as np
from scipy.linalg import blas, lapack

from fastreg.core.limits import EPS, MAX_CONDITION, SINGLE_EPS, UNREFINED_CONDITION
from fastreg.core.problem import Problem
from fastreg.core.products import shifted_products
from fastreg.core.triangular import blas_for, scaled_cholesky, singular_root
from fastreg.kernels.precision import SINGLE
from fastreg.solvers.fit import Fit, RowProducts
from fastreg.solvers.rank import rounding_errors
from fastreg.solvers.root import Root


def row_products(rows: np.ndarray) -> np.ndarray:
    """The upper triangle of rows rows'."""
    n, d = rows.shape
    return np.triu(shifted_products(rows.T, np.empty((d, 0)), None, np.zeros(n))[:n, :n])


def fit_wide(root: Root, problem: Problem) -> Fit | None:
    """w = X'(X X' + ridge I)^-1 y in N^2 D flops; None if the rows are too nearly dependent.

    `root` holds the problem's rows themselves.
    """
    rows, mean, weight, (n, d) = root.matrix, root.mean, root.weight, root.X.shape
    ridge, products = problem.l2 * weight, row_products(root.X)
    # Centring makes X X' singular along the root of the weights, and so may repeated rows. No
    # answer can fit Y in such a direction: take it out of Y, and raise its eigenvalue.
    null = np.sqrt(problem.rows.explicit_weights / weight)[:, None][:, : int(root.fit_intercept)]
    system = _regularised(products, null)
    lower, scale, condition = scaled_cholesky(system, n, ridge)
    Y, tss, unfitted = root.Y.copy(), np.square(root.Y).sum(axis=0), 0.0
    if condition > MAX_CONDITION and (more := _null_rows(system, root)) is not None:
        lower, scale, condition = scaled_cholesky(_regularised(system, more), n, ridge)
        null, unfitted = np.hstack([null, more]), more @ (more.T @ Y)
        Y -= unfitted
    # The entries' rounding, which grows with their offset, must be small beside every direction.
    unit = np.where(root.precision == SINGLE, SINGLE_EPS, EPS)
    rounding = np.square(unit * mean[:d]).sum() * weight
    if not condition <= MAX_CONDITION or 400 * rounding * condition > products.trace():
        return None

    def correct(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step = lapack.dpotrs(lower, residual * scale[:, None], lower=1)[0] * scale[:, None]
        change = blas.dgemm(1.0, rows.T, step)
        change[d:] = 0.0
        return step, change

    with blas_for(Y.shape[1] + min(n, 64)):
        dual, coef = correct(Y)
        if condition > UNREFINED_CONDITION:  # restore the digits that forming X X' lost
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
        rows=root.n,
        factor=RowProducts(products, max(int(np.count_nonzero(scale)) - null.shape[1], 0)),
        method="NormalEquations",
        n_passes=5 if condition > UNREFINED_CONDITION else 3,
        route="wide",
    )


def _regularised(products: np.ndarray, null: np.ndarray) -> np.ndarray:
    """`products`, with its mean eigenvalue along each column of `null`."""
    return products + np.einsum("ik,jk->ij", null * (products.trace() / len(null)), null)


def _null_rows(products: np.ndarray, root: Root) -> np.ndarray | None:
    """Orthonormal combinations of rows that vanish in every column, where a few do."""
    found = singular_root(products, root.d)
    if found is None:
        return None
    with blas_for(len(products)):
        null = np.linalg.qr(found[1].T)[0]
        return null if (np.abs(null.T @ root.X) <= rounding_errors(root)[0]).all() else None
