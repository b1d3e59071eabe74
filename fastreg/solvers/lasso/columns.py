"""X as the methods see it: centred, and times the roots of the weights, without being rewritten."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import TypeVar

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import Sparse, flat, row_blocks
from fastreg.core.limits import EPS
from fastreg.core.problem import Problem
from fastreg.core.sparse import compressed
from fastreg.kernels.gap import Penalty
from fastreg.kernels.gather import (
    add_rows,
    add_rows_and_squares,
    add_sparse_squares,
    find_shifts,
    gather,
    gather_sparse,
    select_columns,
    sort_by_column,
)
from fastreg.kernels.sweep import Compressed, sparse_gradient, sweep_dense, sweep_sparse
from fastreg.solvers.lasso.method import sum_rounding

R = TypeVar("R")


class Columns:
    """The centred, weighted target, and the products of all columns with residuals."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.weight = problem, problem.sample.weight
        self.X: Sparse = problem.rows.X
        self._selections = 0
        weights = problem.rows.weights
        self.roots = np.ones(problem.n) if weights is None else np.sqrt(weights)
        self.anchor = int(self.roots.argmax()) if problem.fit_intercept else -1
        first, target, mean = np.zeros(1, dtype=np.intp), np.empty((1, problem.n)), np.empty(1)
        gather(flat(problem.rows.y[:, None]), first, first, self.roots, self.anchor, target, mean)
        self.y, self.y_mean = target[0], float(mean[0])
        self.yy = float(np.einsum("i,i", self.y, self.y))
        if not self.yy < np.inf or (self.yy < 1e-280 and self.y.any()):
            problem.rows.refuse_values()

    def gradient(self, residuals: np.ndarray) -> np.ndarray:
        """X'r for each row r, in one pass. Residuals are centred, so X need not be."""
        X, n, d = self.X, self.problem.n, self.problem.d
        if d > n:  # a sparse product is quicker along the longer side, so a CSR stays one
            X = self.problem.rows.X
        if self.problem.rows.weights is not None:
            residuals = residuals * self.roots
        with np.errstate(invalid="ignore", over="ignore"):
            if not isinstance(X, np.ndarray):
                gradient = _combine_rows(X, residuals) if X.format == "csr" else residuals @ X
            elif X.dtype == np.float64 and X.flags.forc:
                gradient = residuals @ X
            else:
                blocks = row_blocks(slice(0, n), d, at_least=16)
                parts = (residuals[..., rows] @ X[rows].astype(np.float64) for rows in blocks)
                gradient = reduce(operator.iadd, parts)
            if not np.isfinite(np.atleast_2d(gradient)[0].sum()):
                self.problem.rows.refuse_values()
        return gradient

    def gradient_and_norms(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X'r, and bounds on the lengths of the uncentred columns, which scale its rounding."""
        X, (gradient, squares) = self.X, np.zeros((2, self.problem.d))
        if isinstance(X, np.ndarray):
            factors, count = residual * self.roots, threads.thread_count(X.size)

            def add(part: slice) -> None:
                add_rows_and_squares(flat(X[:, part]), factors, gradient[part], squares[part])

            threads.run(add, threads.split(len(gradient), count), count)
        else:
            gradient = self.gradient(residual)
            add_sparse_squares(compressed(X), X.format == "csr", squares)
        if not squares.max() < np.inf:
            self.problem.rows.refuse_values()
        return gradient, np.sqrt(squares, out=squares) * self.roots.max()

    def copy(
        self, chosen: np.ndarray, slots: np.ndarray, rows: np.ndarray, means: np.ndarray
    ) -> None:
        """Put some columns of a dense X, and their means, into these slots."""
        assert isinstance(self.X, np.ndarray)
        gather(flat(self.X), chosen, slots, self.roots, self.anchor, rows, means)

    def select(self, chosen: np.ndarray) -> tuple[Compressed, np.ndarray]:
        """A CSC matrix with some columns of a sparse X, and their places in it.

        Converting all of a CSR costs a few selections.
        """
        self._selections += 1
        assert not isinstance(self.X, np.ndarray)
        X = self.X = self.X.tocsc() if self._selections > 6 else self.X
        if X.format == "csc" or not len(chosen):
            return compressed(X), chosen
        return _select_from_rows(X, chosen), np.arange(len(chosen))

    def take(self, chosen: np.ndarray) -> "DenseBlock | SparseBlock":
        """A centred, weighted copy of some columns."""
        with np.errstate(over="ignore", invalid="ignore"):
            block = (SparseBlock if self.problem.rows.is_sparse else DenseBlock)(self, chosen)
        if not np.isfinite(block.norms.sum()):
            self.problem.rows.refuse_values()
        return block


class DenseBlock:
    """A copy of some columns to sweep over.

    `gram_cost` is that of their Gram matrix, in entries swept. `rounding` bounds the error of
    `gradient`, as a share of the lengths of the column and the residual.
    """

    def __init__(self, columns: Columns, chosen: np.ndarray) -> None:
        self.rows, self.means = np.empty((len(chosen), len(columns.y))), np.empty(len(chosen))
        columns.copy(chosen, np.arange(len(chosen)), self.rows, self.means)
        self.norms = np.sqrt(np.einsum("ij,ij->i", self.rows, self.rows))
        self.entries, self.gram_cost = self.rows.size, self.rows.size * len(chosen) / 30 + 1e6
        self.rounding = sum_rounding(len(columns.y))

    def predict(self, coef: np.ndarray) -> np.ndarray:
        return coef @ self.rows

    def gradient(self, residual: np.ndarray) -> np.ndarray:
        return self.rows @ residual

    def sweep(self, coef: np.ndarray, residual: np.ndarray, penalty: Penalty) -> None:
        sweep_dense(self.rows, self.norms, coef, residual, penalty)


class SparseBlock:
    """The same for sparse columns, which are centred inside each product."""

    def __init__(self, columns: Columns, chosen: np.ndarray) -> None:
        self.roots, self.weight = columns.roots, columns.weight
        (source, places), m = columns.select(chosen), len(chosen)
        self.means, self.rest, squares = np.zeros((3, m))
        room = find_shifts(source, places, self.roots, columns.anchor, self.means)
        self._arrays = np.empty(room), np.empty(room, source[1].dtype), np.zeros(m + 1, np.uintp)
        gather_sparse(source, places, self.roots, self.means, self._arrays)
        self.entries, self.rounding = int(self._arrays[2][-1]), 8 * EPS
        self.gram_cost = self.entries * (12 + self.entries / len(self.roots)) + 1e6
        if columns.problem.fit_intercept:
            sparse_gradient(self._arrays, self.roots / self.weight, self.rest)
        add_sparse_squares(self._arrays, False, squares)
        self.means += self.rest
        self.norms = np.sqrt(np.maximum(squares - self.weight * self.rest**2, 0))

    def predict(self, coef: np.ndarray) -> np.ndarray:
        fitted = -np.einsum("i,i", self.rest, coef) * self.roots
        add_rows(self._arrays, (0, len(coef)), coef, fitted)
        return fitted

    def gradient(self, residual: np.ndarray) -> np.ndarray:
        gradient = -self.rest * (self.roots * residual).sum()
        sparse_gradient(self._arrays, residual, gradient)
        return gradient

    def sweep(self, coef: np.ndarray, residual: np.ndarray, penalty: Penalty) -> None:
        centring = self.rest, self.roots, self.weight
        sweep_sparse(self._arrays, centring, self.norms, coef, residual, penalty)


def _over_rows(task: Callable[[tuple[int, int]], R], X: Sparse) -> list[R]:
    count = threads.thread_count(X.nnz)
    return threads.run(task, [(s.start, s.stop) for s in threads.split(X.shape[0], count)], count)


def _combine_rows(X: Sparse, factors: np.ndarray) -> np.ndarray:
    def part(span: tuple[int, int]) -> np.ndarray:
        out = np.zeros(X.shape[1])
        add_rows(compressed(X), span, factors, out)
        return out

    return reduce(operator.iadd, _over_rows(part, X))


def _select_from_rows(X: Sparse, chosen: np.ndarray) -> Compressed:
    matrix = compressed(X)
    places = np.full(X.shape[1], -1, dtype=np.int32)
    places[chosen] = np.arange(len(chosen))

    def part(span: tuple[int, int]) -> list[np.ndarray]:
        room = X.indptr[span[1]] - X.indptr[span[0]]
        out = np.empty(room), np.empty(room, matrix[1].dtype), np.empty(room, matrix[1].dtype)
        count = select_columns(matrix, span, places, out)
        return [array[:count] for array in out]

    values, rows, columns = map(np.concatenate, zip(*_over_rows(part, X), strict=True))
    selected = np.empty_like(values), np.empty_like(rows), np.zeros(len(chosen) + 1, np.uintp)
    sort_by_column((values, rows, columns), selected)
    return selected


def strongest(scores: np.ndarray, threshold: float, most: int) -> np.ndarray:
    """The indices, ascending, of at most the `most` largest scores above `threshold`."""
    above = np.flatnonzero(scores > threshold)
    if len(above) > most:
        above = np.sort(above[np.argpartition(-scores[above], most)[:most]])
    return above
