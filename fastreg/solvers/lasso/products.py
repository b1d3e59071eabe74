"""`Products`: cross-products in doubled precision, with bounds on what they still get wrong."""

from dataclasses import dataclass

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import dense, read_only, row_blocks
from fastreg.core.limits import EPS, SAFE_CONDITION
from fastreg.core.moments import Moments
from fastreg.core.products import guess_means
from fastreg.core.rows import Rows
from fastreg.core.sparse import compressed
from fastreg.kernels.doubled import add_combination, add_cross_products, add_sparse_gradient, pivot
from fastreg.kernels.residual import centred_gradient
from fastreg.solvers.lasso.method import sum_rounding
from fastreg.solvers.refine import exact_sums


@dataclass(eq=False)
class Products:
    """The weighted cross-products of [X, y] about `mean`. Both are pairs: see `kernels.doubled`.

    They are those of columns that are each within `column_error` of the true ones, in norm, except
    that entry (i, j) may be wrong by entry_error[i] entry_error[j].
    """

    cross: np.ndarray
    mean: np.ndarray  # zeros if there is no intercept
    weight: float
    entry_error: np.ndarray
    column_error: np.ndarray
    weight_error: float = 0.0  # a further share by which each sum of squares may be wrong

    @classmethod
    def of_rows(cls, rows: Rows, fit_intercept: bool) -> "Products":
        """One pass, at about twenty times the cost of `Moments`."""
        rows, m = rows.by_rows(), rows.d + 1
        shift, weights = np.zeros(m + 1), rows.explicit_weights
        if fit_intercept:
            shift[:m] = guess_means(rows.X, rows.Y, rows.weights)
        cross, count = np.zeros((m + 1, m + 1), complex), threads.thread_count(rows.n * m * m)

        def products(block: slice) -> np.ndarray:
            part = np.zeros_like(cross)
            columns = dense(rows.X[block]), rows.Y[block], np.ones(len(weights[block]))
            _add_rows(part, np.column_stack(columns), shift, weights[block])
            return part

        blocks = list(row_blocks(slice(0, rows.n), m, at_least=256))
        for first in range(0, len(blocks), count):
            for part in threads.run(products, blocks[first : first + count], count):
                cross = add(cross, part)
        cross, mean = _mirrored(cross), np.zeros(m, complex)
        error = doubled_rounding(rows.n + m) ** 0.5 * np.sqrt(cross.diagonal()[:m].real)
        if fit_intercept:  # regressing on the column of ones centres the others
            pivot(cross, m)
            mean = add(cross[m, :m], shift[:m])
        return cls(cross[:m, :m].copy(), mean, rows.weight, error, np.zeros(m))

    @classmethod
    def of_moments(cls, moments: Moments, fit_intercept: bool) -> "Products":
        """From the root if there is one. Otherwise they are no more accurate than `cross`."""
        m, spread = moments.d + 1, np.sqrt(moments.cross.diagonal())
        cross, rounding = np.zeros((m, m), complex), sum_rounding(moments.n + m)
        if moments.root is None:
            cross.real = np.triu(moments.cross)
        else:
            _add_rows(cross, moments.root, np.zeros(m), np.ones(len(moments.root)))
        mean = moments.mean + 1j * moments.mean_low
        if not fit_intercept:
            _add_rows(cross, mean.real[None], -mean.imag, np.array([moments.weight]))
            mean = np.zeros(m, complex)
        error = np.sqrt(doubled_rounding(m) * cross.diagonal().real)
        # Householder QR moves a column by a few units in its last place, and slowly more with N.
        moved = EPS * (2 + moments.n**0.25 / 2) * spread
        if moments.root is None:
            error += rounding**0.5 * spread
        # The root of a well-conditioned part of the rows may have come from Cholesky's factor.
        return cls(_mirrored(cross), mean, moments.weight, error, moved, SAFE_CONDITION * rounding)


def doubled_rounding(count: int) -> float:
    """`sum_rounding` in doubled precision."""
    return EPS * sum_rounding(count)


def combine(factors: np.ndarray, matrix: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """start + factors @ matrix, in doubled precision."""
    out = np.zeros(matrix.shape[1], complex) if start is None else start.astype(complex)
    add_combination(out, np.array(factors, complex), np.ascontiguousarray(matrix, complex))
    return out


def add(a: np.ndarray, b: np.ndarray, factor: complex = 1.0) -> np.ndarray:
    """a + factor b, in doubled precision."""
    return combine(np.array([factor]), b.reshape(1, -1), a.ravel()).reshape(a.shape)


def exact_gradient(rows: Rows, theta: np.ndarray) -> np.ndarray:
    """X'S (y - [X, 1] theta), summed in doubled precision and rounded once. Sparse X is CSR."""
    if isinstance(rows.X, np.ndarray):
        gradient, zeros = np.empty(rows.d), np.zeros(rows.d)
        sums = exact_sums(rows, 0, np.array([theta.real, theta.imag]))
        centred_gradient(sums, zeros, 0.0, zeros, gradient)
        return gradient
    pairs = np.zeros(rows.d, complex)
    add_sparse_gradient(compressed(rows.X), rows.y, rows.explicit_weights, theta, pairs)
    return pairs.real.copy()


def _add_rows(cross: np.ndarray, rows: np.ndarray, shift: np.ndarray, weights: np.ndarray) -> None:
    arrays = (read_only(np.ascontiguousarray(part, float)) for part in (rows, shift, weights))
    add_cross_products(*arrays, cross)


def _mirrored(upper: np.ndarray) -> np.ndarray:
    return upper + np.triu(upper, 1).T
