"""Exact leave-one-out residuals of ridge regression, for many penalties from one decomposition.

Leaving row i out turns its residual r_i into r_i / (1 - h_i), with h_i its leverage.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy import linalg

from fastreg.core import threads
from fastreg.core.layout import by_rows, dense, row_blocks
from fastreg.core.limits import check_summary_fits
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.triangular import blas_for
from fastreg.solvers.wide import centred_rows, row_products

R = TypeVar("R")

_MAX_CONDITION = 1e7  # of X'X + alpha I: past it, "auto" decomposes a root instead of the square


def leave_one_out(
    problem: Problem,
    moments: Moments | None,
    alphas: np.ndarray,
    mode: str,
    use: Callable[[np.ndarray], R],
) -> list[R]:
    """`use` of the residuals of each block of rows in turn: (rows, targets, alphas) arrays.

    Residuals are multiplied by the root of the row's weight. Wide problems have no `moments`.
    """
    if moments is None:
        with blas_for(problem.n):
            return [use(_wide_residuals(problem, alphas, mode))]
    return TallResiduals(moments, problem.fit_intercept, alphas, mode, problem).over(problem, use)


class TallResiduals:
    """From X'X = V diag(values) V': leverages and fits are sums over the columns of X V."""

    def __init__(
        self,
        moments: Moments,
        fit_intercept: bool,
        alphas: np.ndarray,
        mode: str,
        rows: Problem | None = None,  # needed unless the moments are stable
    ) -> None:
        d, used = moments.d, moments.about(fit_intercept)
        with blas_for(d):
            values, self.vectors = linalg.eigh(used.cross[:d, :d], driver="evd", check_finite=False)
            projected = self.vectors.T @ used.cross[:d, d:]
            if _wants_root(values, alphas, mode):
                stable = moments.with_root(rows.X, rows.targets, rows.weights) if rows else moments
                root = stable.about(fit_intercept).stable_root()
                left, singular, right = linalg.svd(root[:, :d], full_matrices=False)
                values, self.vectors = singular**2, right.T
                projected = singular[:, None] * (left.T @ root[:, d:])
        self.inverse = 1 / (np.maximum(values, 0)[:, None] + alphas)
        self.coef = (projected[:, :, None] * self.inverse[:, None, :]).reshape(len(values), -1)
        self.mean = used.mean
        self.level = 1 / used.weight if fit_intercept else 0.0

    def over(self, problem: Problem, use: Callable[[np.ndarray], R]) -> list[R]:
        """`use` of the residuals of each cache-sized block of rows."""
        problem, width = problem.replace(X=by_rows(problem.X)), problem.d + self.coef.shape[1]
        blocks = list(row_blocks(slice(0, problem.n), 2 * width, at_least=512))
        with threads.serial_blas():
            count = threads.thread_count(problem.n * width * 8)
            return threads.run(lambda rows: use(self(problem.take(rows))), blocks, count)

    def __call__(self, rows: Problem) -> np.ndarray:
        rotated = (dense(rows.X) - self.mean[: rows.d]) @ self.vectors
        fitted = (rotated @ self.coef).reshape(rows.n, rows.targets.shape[1], -1)
        residuals = np.subtract(
            (rows.targets - self.mean[rows.d :])[:, :, None], fitted, out=fitted
        )
        leverage = np.square(rotated, out=rotated) @ self.inverse
        if rows.weights is None:
            remaining = np.subtract(1 - self.level, leverage, out=leverage)
        else:
            weights = rows.weights[:, None]
            remaining = 1 - weights * (leverage + self.level)
            residuals *= np.sqrt(weights)[:, :, None]
        residuals /= remaining[:, None, :]
        return residuals


def _wide_residuals(problem: Problem, alphas: np.ndarray, mode: str) -> np.ndarray:
    """With G = X X' + alpha I, the residual is (G^-1 y)_i / (G^-1)_ii, free of cancellation."""
    n, d = problem.n, problem.d
    check_summary_fits(n)
    scale = np.ones((n, 1)) if problem.weights is None else np.sqrt(problem.weights)[:, None]
    if problem.is_sparse:
        Y, rows = problem.targets * scale, problem.X.multiply(scale).tocsr()
        products = (rows @ rows.T).toarray()
        if not (np.isfinite(products).all() and np.isfinite(Y).all()):
            problem.refuse_values()
    else:
        rows, Y = np.hsplit(centred_rows(problem)[0], [d])
        products = row_products(rows)
        products += np.triu(products, 1).T
    # The intercept takes one direction for itself; working in the rest also centres a sparse X.
    reflect = _reflection(scale[:, 0]) if problem.fit_intercept else lambda matrix: matrix
    first = int(problem.fit_intercept)
    values, vectors = np.linalg.eigh(reflect(reflect(products).T)[first:, first:])
    if not problem.is_sparse and _wants_root(values, alphas, mode):
        vectors, singular, _ = np.linalg.svd(reflect(rows)[first:], full_matrices=False)
        values = singular**2
    vectors = reflect(np.vstack([np.zeros((first, len(values))), vectors]))
    inverse = 1 / (np.maximum(values, 0)[:, None] + alphas)
    dual = np.tensordot(vectors, (vectors.T @ Y)[:, :, None] * inverse[:, None, :], axes=1)
    return dual / (np.square(vectors) @ inverse)[:, None, :]


def _reflection(direction: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The Householder reflection that swaps a non-negative direction with the first axis."""
    normal = direction.copy()
    normal[0] += np.linalg.norm(direction)
    return lambda matrix: matrix - np.outer(normal, 2 * (normal @ matrix) / (normal @ normal))


def _wants_root(values: np.ndarray, alphas: np.ndarray, mode: str) -> bool:
    ill = values[-1] > _MAX_CONDITION * (max(values[0], 0) + alphas.min())
    return mode == "svd" or (mode == "auto" and ill)
