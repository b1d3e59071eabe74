"""X as the methods see it: centred, and times the roots of the weights, without being rewritten."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import TypeVar

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import Sparse, flat, has_unit_step, row_blocks
from fastreg.core.limits import EPS, MAX_CANCELLATION
from fastreg.core.problem import Problem
from fastreg.core.sparse import compressed, compressed_differences, full_column_shift, shifted
from fastreg.kernels import sparse_set
from fastreg.kernels.gap import Penalty
from fastreg.kernels.gather import (
    add_rows,
    add_rows_and_squares,
    gather,
    gather_sparse,
    select_columns,
    select_largest,
    sort_by_column,
)
from fastreg.kernels.sparse_line import Compressed
from fastreg.kernels.sweep import sparse_gradient, sweep_dense, sweep_sparse
from fastreg.solvers.lasso.method import sum_rounding

R = TypeVar("R")


class Columns(ABC):
    """The centred, weighted target, and the products of all columns with residuals."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.weight = problem, problem.sample.weight
        weights = problem.rows.weights
        self.roots = np.ones(problem.n) if weights is None else np.sqrt(weights)
        heaviest = 0 if weights is None else int(weights.argmax())
        self.anchor = heaviest if problem.fit_intercept else -1
        first, target, mean = np.zeros(1, dtype=np.intp), np.empty((1, problem.n)), np.empty(1)
        gather(flat(problem.rows.y[:, None]), first, first, self.roots, self.anchor, target, mean)
        self.y, self.y_mean = target[0], float(mean[0])
        self.yy = float(np.einsum("i,i", self.y, self.y))
        if not self.yy < np.inf or (self.yy < 1e-280 and self.y.any()):
            problem.rows.refuse_values()

    @staticmethod
    def of(problem: Problem, compress: bool = False) -> "Columns":
        """With `compress`, a dense X that is mostly one value a column is taken as sparse."""
        X = problem.rows.X
        if not isinstance(X, np.ndarray):
            return SparseColumns(problem, X, np.zeros(problem.d))
        if compress and problem.fit_intercept and (found := compressed_differences(X)):
            return SparseColumns(problem, *found)
        return DenseColumns(problem, X)

    @abstractmethod
    def gradient(self, residual: np.ndarray) -> np.ndarray:
        """X'r, in one pass. A residual is centred, so X need not be."""

    @abstractmethod
    def gradient_and_norms(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X'r, and bounds on the lengths of the uncentred columns, which scale its rounding."""

    @abstractmethod
    def take(self, chosen: np.ndarray) -> "DenseBlock | SparseBlock":
        """A centred, weighted copy of some columns."""

    def _weighted(self, residual: np.ndarray) -> np.ndarray:
        return residual if self.problem.rows.weights is None else residual * self.roots


class DenseColumns(Columns):
    def __init__(self, problem: Problem, X: np.ndarray) -> None:
        super().__init__(problem)
        self.X = X

    @np.errstate(invalid="ignore", over="ignore")
    def gradient(self, residual: np.ndarray) -> np.ndarray:
        """Several residuals may be given, a row each."""
        X, factors = self.X, self._weighted(residual)
        if X.dtype == np.float64 and has_unit_step(X):
            gradient = factors @ X
        else:
            blocks = row_blocks(slice(0, len(X)), X.shape[1], at_least=16)
            parts = (factors[..., rows] @ X[rows].astype(np.float64) for rows in blocks)
            gradient = reduce(operator.iadd, parts)
        if not np.isfinite(np.atleast_2d(gradient)[0].sum()):
            self.problem.rows.refuse_values()
        return gradient

    def gradient_and_norms(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X, (gradient, squares) = self.X, np.zeros((2, self.problem.d))
        factors, count = self._weighted(residual), threads.thread_count(X.size)

        def add(part: slice) -> None:
            add_rows_and_squares(flat(X[:, part]), factors, gradient[part], squares[part])

        threads.run(add, threads.split(len(gradient), count), count)
        if not squares.max() < np.inf:
            self.problem.rows.refuse_values()
        return gradient, np.sqrt(squares, out=squares) * self.roots.max()

    def copy(
        self, chosen: np.ndarray, slots: np.ndarray, rows: np.ndarray, means: np.ndarray
    ) -> None:
        """Put some columns, and their means, into these slots."""
        gather(flat(self.X), chosen, slots, self.roots, self.anchor, rows, means)

    @np.errstate(over="ignore", invalid="ignore")
    def take(self, chosen: np.ndarray) -> "DenseBlock":
        block = DenseBlock(self, chosen)
        if not np.isfinite(block.norms.sum()):
            self.problem.rows.refuse_values()
        return block


class SparseColumns(Columns):
    """The columns of a sparse X, with their statistics from a first pass.

    Attributes
    ----------
    X : sparse matrix
        The problem's less `shift`, which keeps it sparse and keeps centring from cancelling.
    entries, sums, squares, xy : array
        For each column of X, its stored entries and its weighted sum; and once it is centred, its
        sum of squares and its product with y. Without an intercept the sums count as zero.
    cancellation : float
        The largest factor by which centring shrinks a sum of squares, and so magnifies rounding.
    """

    def __init__(self, problem: Problem, X: Sparse, shift: np.ndarray) -> None:
        super().__init__(problem)
        self._read(X)
        if self.cancellation > MAX_CANCELLATION:  # a column's own entry leaves a constant one zero
            more = full_column_shift(X, problem.rows.weights)
            self._read(shifted(X, more))
            if self.cancellation > MAX_CANCELLATION:  # that entry was an outlier
                more += self.sums / self.weight * (self.norms**2 > 4 * self.squares)
                self._read(shifted(X, more))
            shift = shift + more
        self.shift, self._selections = shift, 0
        self.norms += np.abs(shift) * self.weight**0.5

    @np.errstate(invalid="ignore", divide="ignore")
    def _read(self, X: Sparse) -> None:
        self.X, matrix, size = X, compressed(X), sparse_set.STATISTICS * X.shape[1]

        def add(span: tuple[int, int]) -> np.ndarray:
            out = np.zeros(size)
            sparse_set.add_statistics_by_rows(matrix, span, self.roots, self.y, out)
            return out

        if X.format == "csr":
            table = sum_over_rows(add, X.shape[0], X.nnz - size)
        else:
            table = np.empty(size)
            sparse_set.statistics_by_columns(matrix, self.roots, self.y, table)
        self.entries, sums, squares, self.xy = table.reshape(X.shape[1], -1).T
        if not squares.max() < np.inf:
            self.problem.rows.refuse_values()
        self.sums = sums * self.problem.fit_intercept
        self.squares = np.maximum(squares - self.sums * (self.sums / self.weight), 0)
        self.norms = np.sqrt(squares)
        self.cancellation = np.fmax.reduce(squares / self.squares, initial=1.0).item()

    def means(self, chosen: np.ndarray) -> np.ndarray:
        """Of these columns of the problem's X."""
        return self.shift[chosen] + self.sums[chosen] / self.weight

    def gradient(self, residual: np.ndarray) -> np.ndarray:
        X, factors = self.X, self._weighted(residual)
        if X.format == "csc":
            return factors @ X

        def add(span: tuple[int, int]) -> np.ndarray:
            out = np.zeros(X.shape[1])
            add_rows(compressed(X), span, factors, out)
            return out

        return sum_over_rows(add, X.shape[0], X.nnz)

    def gradient_and_norms(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.xy.copy() if residual is self.y else self.gradient(residual), self.norms

    def select(self, chosen: np.ndarray) -> tuple[Compressed, np.ndarray]:
        """A CSC matrix with these columns, and their places in it.

        Converting all of a CSR costs a few selections. A product is quicker along the longer side,
        so a wide CSR stays one for `gradient`.
        """
        self._selections += 1
        if self._selections == 7:
            self._by_columns = self.X.tocsc()
            self.X = self.X if self.problem.d > self.problem.n else self._by_columns
        X = self._by_columns if self._selections >= 7 else self.X
        if X.format == "csc" or not len(chosen):
            return compressed(X), chosen
        return _select_from_rows(X, chosen), np.arange(len(chosen))

    def take(self, chosen: np.ndarray) -> "SparseBlock":
        return SparseBlock(self, chosen)


class DenseBlock:
    """A copy of some columns to sweep over.

    `gram_cost` is that of their Gram matrix, in entries swept. `rounding` bounds the error of
    `gradient`, as a share of the lengths of the column and the residual.
    """

    def __init__(self, columns: DenseColumns, chosen: np.ndarray) -> None:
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

    def __init__(self, columns: SparseColumns, chosen: np.ndarray) -> None:
        self.roots, self.weight = columns.roots, columns.weight
        self.means, self.rest = columns.means(chosen), columns.sums[chosen] / self.weight
        self.norms = np.sqrt(columns.squares[chosen])
        self.entries = int(columns.entries[chosen].sum())
        self.gram_cost = self.entries * (12 + self.entries / len(self.roots)) + 1e6
        self.rounding = 8 * EPS * columns.cancellation**0.5
        source, places = columns.select(chosen)
        rows, starts = np.empty(self.entries, source[1].dtype), np.zeros(len(chosen) + 1, np.uintp)
        self._arrays = np.empty(self.entries), rows, starts
        gather_sparse(source, places, self.roots, self._arrays)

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


def _over_rows(task: Callable[[tuple[int, int]], R], n: int, work: float) -> list[R]:
    count = threads.thread_count(work)
    return threads.run(task, [(s.start, s.stop) for s in threads.split(n, count)], count)


def sum_over_rows(task: Callable[[tuple[int, int]], np.ndarray], n: int, work: float) -> np.ndarray:
    """The sum of `task` over ranges of the n rows, on as many threads as `work` deserves."""
    return reduce(operator.iadd, _over_rows(task, n, work))


def _select_from_rows(X: Sparse, chosen: np.ndarray) -> Compressed:
    matrix = compressed(X)
    places = np.full(X.shape[1], -1, dtype=np.int32)
    places[chosen] = np.arange(len(chosen))

    def part(span: tuple[int, int]) -> list[np.ndarray]:
        room = X.indptr[span[1]] - X.indptr[span[0]]
        out = np.empty(room), np.empty(room, matrix[1].dtype), np.empty(room, matrix[1].dtype)
        count = select_columns(matrix, span, places, out)
        return [array[:count] for array in out]

    parts = _over_rows(part, X.shape[0], X.nnz)
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    selected = np.empty_like(values), np.empty_like(rows), np.zeros(len(chosen) + 1, np.uintp)
    sort_by_column((values, rows, columns), selected)
    return selected


def strongest(scores: np.ndarray, threshold: float, most: int) -> np.ndarray:
    """The indices, ascending, of at most the `most` largest scores above `threshold` >= 0."""
    chosen = np.empty(len(scores), dtype=np.intp)
    return chosen[: select_largest(scores, float(threshold), int(most), chosen)].copy()
