"""X as the methods see it: centred, and times the roots of the weights, without being rewritten."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from fastreg.core import threads
from fastreg.core.layout import flat, row_blocks
from fastreg.core.problem import Problem
from fastreg.core.sparse import compressed, full_column_shift, shifted
from fastreg.kernels.gather import add_rows, gather, select_columns
from fastreg.kernels.sweep import sweep_dense, sweep_sparse

Penalty = tuple[float, float, bool]  # l1 and l2, both times the total weight, and `positive`


class Columns:
    """The centred, weighted target, and the products of all columns with residuals."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.weight = problem, problem.sample.weight
        self.X: Any = problem.rows.X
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

    def pulls(self, residuals: np.ndarray) -> np.ndarray:
        """X'r for each row r, in one pass. Residuals are centred, so X need not be."""
        X, problem = self.X, self.problem
        if problem.rows.weights is not None:
            residuals = residuals * self.roots
        with np.errstate(invalid="ignore", over="ignore"):
            if problem.rows.is_sparse and X.format == "csr" and residuals.ndim == 1:
                pulls = _combine_rows(X, residuals)
            elif problem.rows.is_sparse or (X.dtype == np.float64 and X.flags.forc):
                pulls = residuals @ X
            else:
                blocks = row_blocks(slice(0, problem.n), problem.d, at_least=16)
                parts = (residuals[..., rows] @ X[rows].astype(np.float64) for rows in blocks)
                pulls = reduce(operator.iadd, parts)
            if not np.isfinite(np.atleast_2d(pulls)[0].sum()):
                problem.rows.refuse_values()
        return pulls

    def copy(
        self, chosen: np.ndarray, slots: np.ndarray, rows: np.ndarray, means: np.ndarray
    ) -> None:
        """Put some columns of a dense X, and their means, into these slots."""
        gather(flat(self.X), chosen, slots, self.roots, self.anchor, rows, means)

    def select(self, chosen: np.ndarray) -> Any:
        """Some columns of a sparse X, as CSC. Converting all of a CSR costs a few selections."""
        self._selections += 1
        X = self.X = self.X.tocsc() if self._selections > 6 else self.X
        if X.format == "csc" or not len(chosen):
            return X[:, chosen].tocsc()
        return _select_from_rows(X, chosen)

    def take(self, chosen: np.ndarray) -> "DenseBlock | SparseBlock":
        with np.errstate(over="ignore", invalid="ignore"):
            block = (SparseBlock if self.problem.rows.is_sparse else DenseBlock)(self, chosen)
        if not np.isfinite(block.norms.sum()):
            self.problem.rows.refuse_values()
        return block


class DenseBlock:
    """A copy of some columns to sweep over."""

    def __init__(self, columns: Columns, chosen: np.ndarray) -> None:
        self.rows, self.means = np.empty((len(chosen), len(columns.y))), np.empty(len(chosen))
        columns.copy(chosen, np.arange(len(chosen)), self.rows, self.means)
        self.norms = np.sqrt(np.einsum("ij,ij->i", self.rows, self.rows))
        self.entries, self.gram_cost = self.rows.size, self.rows.size * len(chosen) / 30 + 1e6

    def predict(self, coef: np.ndarray) -> np.ndarray:
        return coef @ self.rows

    def pull(self, residual: np.ndarray) -> np.ndarray:
        return self.rows @ residual

    def sweep(self, coef: np.ndarray, residual: np.ndarray, penalty: Penalty) -> None:
        sweep_dense(self.rows, self.norms, coef, residual, penalty)


class SparseBlock:
    """The same for sparse columns, which are centred inside each product."""

    def __init__(self, columns: Columns, chosen: np.ndarray) -> None:
        self.roots, self.weight = columns.roots, columns.weight
        X, self.means = columns.select(chosen), np.zeros(len(chosen))
        if columns.problem.fit_intercept:
            self.means = full_column_shift(X, columns.problem.rows.weights)
            X = shifted(X, self.means)
        if columns.problem.rows.weights is not None:
            X.data *= self.roots[X.indices]
        self.X, self.transposed, self.entries = X, X.T, X.nnz
        self.gram_cost = X.nnz * (12 + X.nnz / X.shape[0]) + 1e6
        self.rest = self.transposed @ self.roots * (columns.problem.fit_intercept / self.weight)
        self.means += self.rest
        squares = type(X)((X.data**2, X.indices, X.indptr), X.shape).T @ np.ones(X.shape[0])
        self.norms = np.sqrt(np.maximum(squares - self.weight * self.rest**2, 0))
        self._arrays = compressed(X)

    def predict(self, coef: np.ndarray) -> np.ndarray:
        return self.X @ coef - (self.rest * coef).sum() * self.roots

    def pull(self, residual: np.ndarray) -> np.ndarray:
        return self.transposed @ residual

    def sweep(self, coef: np.ndarray, residual: np.ndarray, penalty: Penalty) -> None:
        short = sweep_sparse(
            self._arrays, self.rest, self.weight, self.norms, coef, residual, penalty
        )
        residual += short * self.roots


def _over_rows(task: Callable[[tuple[int, int]], Any], X: Any) -> list[Any]:
    count = threads.thread_count(X.nnz)
    return threads.run(task, [(s.start, s.stop) for s in threads.split(X.shape[0], count)], count)


def _combine_rows(X: Any, factors: np.ndarray) -> np.ndarray:
    def part(span: tuple[int, int]) -> np.ndarray:
        out = np.zeros(X.shape[1])
        add_rows(compressed(X), span, factors, out)
        return out

    return reduce(operator.iadd, _over_rows(part, X))


def _select_from_rows(X: Any, chosen: np.ndarray) -> Any:
    from scipy import sparse

    places = np.full(X.shape[1], -1, dtype=np.int32)
    places[chosen] = np.arange(len(chosen))

    def part(span: tuple[int, int]) -> list[np.ndarray]:
        room = X.indptr[span[1]] - X.indptr[span[0]]
        out = np.empty(room), np.empty(room, X.indices.dtype), np.empty(room, X.indices.dtype)
        count = select_columns(compressed(X), span, places, out)
        return [array[:count] for array in out]

    values, rows, columns = map(np.concatenate, zip(*_over_rows(part, X), strict=True))
    return sparse.csc_array((values, (rows, columns)), (X.shape[0], len(chosen)))


def strongest(scores: np.ndarray, threshold: float, most: int) -> np.ndarray:
    """The indices, ascending, of at most the `most` largest scores above `threshold`."""
    above = np.flatnonzero(scores > threshold)
    if len(above) > most:
        above = np.sort(above[np.argpartition(-scores[above], most)[:most]])
    return above
