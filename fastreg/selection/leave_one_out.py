"""Exact leave-one-out residuals of ridge regression, for many penalties from one decomposition.

Residuals are (rows, targets, penalties) arrays, multiplied by the root of each row's weight.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from fastreg.core import threads
from fastreg.core.layout import dense, read_only, row_blocks
from fastreg.core.limits import EPS
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.core.sample import Sample, merge, target_groups
from fastreg.core.sparse import compressed_differences
from fastreg.core.triangular import blas_for, stack
from fastreg.solvers.qr import fit_within
from fastreg.solvers.ridge import Decomposition, DualRidge, PrimalRidge
from fastreg.solvers.root import Root

# Runs a job on each part of a table, and returns the count of rows and then the sum of
# each item of the job's results.
OverParts = Callable[[Callable[[Rows], Sequence[Any]]], Sequence[Any]]

_MARGIN = 1e5  # 1 - h is trusted if it exceeds its own rounding error by this factor


class Leverages:
    """Leaving row i out turns its residual r_i into r_i / (1 - h_i), where h_i is its leverage.

    A row that alone fixes a coefficient is extreme: its 1 - h cancels, and its residuals are NaN.
    """

    def __init__(self, ridge: PrimalRidge, problem: Problem, alphas: np.ndarray) -> None:
        self.ridge, self.alphas, self.fit_intercept = ridge, alphas, problem.fit_intercept
        self.inverse = 1 / (ridge.values[:, None] + alphas)
        coefs = ridge.products[:, :, None] * self.inverse[:, None, :]
        self.coefs = coefs.reshape(len(coefs), coefs.shape[1] * len(alphas))  # of the rotated X
        self.of_mean = problem.fit_intercept / problem.sample.weight  # the intercept's leverage

    def residuals(self, rows: Rows) -> np.ndarray:
        """Of some of the rows that were decomposed, few enough to copy."""
        rotated = self.ridge.rotate(rows.X)
        fitted = (rotated @ self.coefs).reshape(rows.n, rows.n_targets, -1)
        centred = rows.Y - self.ridge.mean[rows.d :]
        residuals = np.subtract(centred[:, :, None], fitted, out=fitted)
        leverage = np.square(rotated, out=rotated) @ self.inverse
        if rows.weights is None:
            remaining = np.subtract(1 - self.of_mean, leverage, out=leverage)
        else:
            remaining = 1 - rows.weights[:, None] * (leverage + self.of_mean)
            residuals *= np.sqrt(rows.weights)[:, None, None]
        if remaining.min() < _MARGIN * EPS * self.ridge.condition:
            # A row's leverage is only as uncertain as the eigenvalues that it rests on.
            gains = self.ridge.values.max(initial=0) * self.inverse.max(axis=1) ** 2
            own = np.clip(rows.explicit_weights * (rotated @ gains), 1, self.ridge.condition)
            remaining[remaining.min(axis=1) < _MARGIN * EPS * own] = np.nan
        residuals /= remaining[:, None, :]
        return residuals

    def scan(self, rows: Rows, out: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The ordinary rows' sums of squares, and which rows are extreme. `out` takes residuals."""
        rows, width = rows.by_rows(), rows.d + self.coefs.shape[1]
        is_extreme = np.zeros(rows.n, dtype=bool)

        def add(block: slice) -> np.ndarray:
            residuals = self.residuals(rows.take(block))
            sums = _sum_of_squares(residuals)
            if math.isnan(sums.item(0)):
                is_extreme[block] = np.isnan(residuals[:, 0, 0])
                sums = _sum_of_squares(residuals[~is_extreme[block]])
            if out is not None:
                out[block] = residuals
            return sums

        height = 512 if rows.n_targets < 8 else 64
        blocks = list(row_blocks(slice(0, rows.n), 2 * width, at_least=height))
        with threads.serial_blas():
            sums = threads.run(add, blocks, threads.thread_count(rows.n * width * 8))
        return sum(sums[1:], sums[0]), is_extreme

    def extreme_residuals(self, extreme: Rows, others: Sample) -> np.ndarray:
        """Fit the other rows first. What is left is a problem of few rows, whose dual is stable.

        With e their errors under that fit, and G = I + B B' the covariance that it gives e, a
        residual is (G^-1 e)_i / (G^-1)_ii.
        """
        if not others.weight:
            alone = Problem(extreme, fit_intercept=self.fit_intercept)
            return _dual_residuals(DualRidge(alone, self.alphas.min()), self.alphas)
        residuals = np.empty((extreme.n, extreme.n_targets, len(self.alphas)))
        roots = np.sqrt(extreme.explicit_weights)[:, None]
        for group in target_groups(others):
            root = Root.of(Problem(others.select(targets=group), fit_intercept=self.fit_intercept))
            X, Y = dense(extreme.X) - root.mean[: root.d], extreme.Y[:, group] - root.mean[root.d :]
            of_mean = np.full((extreme.n, 1), (self.fit_intercept / root.weight) ** 0.5)
            for t, alpha in enumerate(self.alphas):
                with blas_for(root.d):
                    fit = fit_within(root, None, alpha / root.weight)
                    B = np.hstack([X @ fit.factor.inverse_root(), of_mean]) * roots  # type: ignore[union-attr]
                    inverse = linalg.solve_triangular(stack(B.T, np.eye(len(B))), np.eye(len(B)))
                    dual = inverse @ (inverse.T @ ((Y - X @ fit.coef.T) * roots))
                residuals[:, group, t] = dual / np.square(inverse).sum(axis=1)[:, None]
        return residuals


def leave_one_out(
    found: Decomposition, problem: Problem, alphas: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """The sums of squared residuals, (targets, penalties). `out` takes the residuals themselves."""
    if isinstance(found, DualRidge):
        return _sum_of_squares(_dual_residuals(found, alphas, out))
    rows = scanned = problem.rows.by_rows()
    # With weights, a column's usual value may lie far from its mean, and centring would cancel.
    if rows.weights is None and (sparse := compressed_differences(rows.X)):
        scanned, found = replace(rows, X=sparse[0]), found.for_differences(sparse[1])
    leverages = Leverages(found, problem, alphas)
    sums, is_extreme = leverages.scan(scanned, out)
    if is_extreme.any():
        residuals = leverages.extreme_residuals(rows.take(is_extreme), _without(rows, is_extreme))
        sums += _sum_of_squares(residuals)
        if out is not None:
            out[is_extreme] = residuals
    return sums


def leave_one_out_of_parts(leverages: Leverages, over_parts: OverParts) -> np.ndarray:
    """The mean squared residuals, in one pass over parts; two if a row is extreme."""

    def ordinary(rows: Rows) -> list[Any]:
        sums, is_extreme = leverages.scan(rows)
        return [sums, [rows.by_rows().take(is_extreme)] if is_extreme.any() else []]

    def others(rows: Rows) -> list[Sample]:
        return [_without(rows, leverages.scan(rows)[1]).stable_moments()]

    n, sums, extreme = over_parts(ordinary)
    if extreme:
        sums += _sum_of_squares(leverages.extreme_residuals(merge(extreme), over_parts(others)[1]))
    return sums / n


def _without(rows: Rows, excluded: np.ndarray) -> Rows:
    return replace(rows, weights=read_only(rows.explicit_weights * ~excluded), known_moments=None)


def _dual_residuals(
    ridge: DualRidge, alphas: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """With G = X X' + alpha I, the residual is (G^-1 y)_i / (G^-1)_ii, free of cancellation."""
    inverse = 1 / (ridge.values[:, None] + alphas)
    with blas_for(len(inverse)):
        dual = np.tensordot(ridge.vectors, ridge.targets[:, :, None] * inverse[:, None, :], axes=1)
        return np.divide(dual, (np.square(ridge.vectors) @ inverse)[:, None, :], out=out)


def _sum_of_squares(residuals: np.ndarray) -> np.ndarray:
    return np.einsum("ika,ika->ka", residuals, residuals)
