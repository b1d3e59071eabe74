"""A direct solve for a sparse X in which one factor's levels are most of the columns.

No row is in two levels, so their block of X'X is diagonal, and eliminating it costs no more than
forming it. That leaves a dense system in the other columns and the intercept alone.
"""

import numpy as np
from scipy import linalg

from fastreg.core.columns import mean_and_variance
from fastreg.core.layout import Sparse
from fastreg.core.limits import MAX_CONDITION
from fastreg.core.problem import Problem
from fastreg.core.products import shifted_products
from fastreg.core.solution import Solution, Status
from fastreg.core.sparse import full_column_shift, shifted
from fastreg.core.triangular import blas_for, pivoted_cholesky, scaled_cholesky
from fastreg.solvers.cholesky import Cholesky
from fastreg.solvers.pivoted import MAX_RATIO, tied_columns
from fastreg.solvers.rank import are_null

_FLOPS_PER_ENTRY = 10_000  # the flops of a factorisation in the time of some 300 passes, an entry
_MAX_REST = 8000  # columns, whose Gram matrix takes half a gigabyte


def solve_absorbed(problem: Problem) -> Solution | None:
    """The answer for a CSR X and one target. None if iterating is cheaper or more accurate."""
    rows = problem.rows
    levels = _disjoint_columns(rows.X)
    rest = np.delete(np.arange(rows.d), levels)
    if not 0 < len(rest) <= min(_MAX_REST, rows.d // 2):
        return None
    if len(rest) ** 3 / 3 > _FLOPS_PER_ENTRY * rows.entries:
        return None
    mean, variance = mean_and_variance(rows.X, rows.weights, problem.fit_intercept)
    if not (np.isfinite(variance).all() and np.isfinite(rows.Y).all()):
        rows.refuse_values()
    if not variance.all():  # a constant column's slope must be exactly zero
        return None
    with blas_for(len(rest)):
        system = _Reduced(problem, levels, rest)
        if system.factor.condition > MAX_CONDITION:
            return None
        null, spread = system.null, np.sqrt(variance * rows.weight)
        if null.size:
            tied = tied_columns(null * spread[:, None], system.factor.condition)
            null[~tied] = 0.0
            if spread[tied].max() > MAX_RATIO * spread[tied].min():
                return None
            if not are_null(null, spread, mean, rows):
                return None
            null[tied] = linalg.qr(null[tied], mode="economic", check_finite=False)[0]
        coef, weights, y = np.zeros(rows.d), rows.explicit_weights, rows.y
        for _ in range(3):  # two corrections restore the digits that the cross-products lost
            residual = y - system.X @ coef
            residual -= np.average(residual, weights=weights) * problem.fit_intercept
            step = system.solve((residual * weights) @ system.X - system.ridge * coef)
            coef += step - null @ (step @ null)
        intercept = np.average(y, weights=weights) * problem.fit_intercept - mean @ coef
    rank = None if problem.l2 else rows.d - null.shape[1]
    return Solution(
        coef,
        float(intercept),
        Status.CONVERGED,
        "NormalEquations",
        n_iter=1,
        n_passes=9,
        rank=rank,
        route="absorbed",
    )


class _Reduced:
    """The Schur complement of the levels' block in [X, 1]' S [X, 1] plus the ridge, factored."""

    def __init__(self, problem: Problem, levels: slice, rest: np.ndarray) -> None:
        from scipy import sparse

        rows, self.levels, self.rest = problem.rows, levels, rest
        self.ridge, m = problem.l2 * rows.weight, len(rest)
        shift = full_column_shift(rows.X, rows.weights) * problem.fit_intercept
        shift[levels] = 0.0
        self.X = shifted(rows.X, shift)
        block, others = self.X[:, levels], self.X[:, rest]
        weighted = sparse.csr_array(block.multiply(rows.explicit_weights[:, None]).T)
        self.diagonal = weighted.multiply(block.T).sum(axis=1) + self.ridge
        ones = weighted.sum(axis=1)[:, None][:, : int(problem.fit_intercept)]
        self.coupling = sparse.hstack([weighted @ others, sparse.csr_array(ones)], "csr")
        self.coupling.sort_indices()

        size, none = self.coupling.shape[1], np.empty((rows.n, 0))
        gram = shifted_products(others, none, rows.weights, np.zeros(m))[:size, :size].copy()
        gram[np.arange(m), np.arange(m)] += self.ridge
        squares = gram.diagonal().copy()
        none = np.empty((len(self.diagonal), 0))
        gram -= shifted_products(self.coupling, none, 1 / self.diagonal, np.zeros(size))[
            :size, :size
        ]

        # Each column is judged against its size before the elimination, which may leave nothing.
        self.basis, self.null = np.arange(size), np.empty((rows.d, 0))
        found = None if self.ridge else pivoted_cholesky(gram, size, squares)
        if found is None:
            lower, scale, condition = scaled_cholesky(gram, size)
            left = (gram.diagonal() / squares).min()
            self.factor = Cholesky(lower, scale, condition / left if left > 0 else np.inf)
        else:
            self.basis = found.basis
            self.factor = Cholesky(found.lower, found.scale[found.basis], found.condition)
            self.null = self._with_levels(found.null_vectors() * found.scale[:, None], 0.0)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """A step that cancels this gradient of the slopes, with the intercept at its best."""
        own = gradient[self.levels] / self.diagonal
        right, step = -(own @ self.coupling), np.zeros(self.coupling.shape[1])
        right[: len(self.rest)] += gradient[self.rest]
        step[self.basis] = self.factor.solve(right[self.basis])
        return self._with_levels(step, own)

    def _with_levels(self, reduced: np.ndarray, own: np.ndarray | float) -> np.ndarray:
        slopes = np.empty((self.X.shape[1], *reduced.shape[1:]))
        slopes[self.rest] = reduced[: len(self.rest)]
        slopes[self.levels] = own - ((self.coupling @ reduced).T / self.diagonal).T
        return slopes


def _disjoint_columns(X: Sparse) -> slice:
    """The longest run of columns of a CSR matrix in which no row has two entries."""
    d, follows = X.shape[1], np.ones(X.nnz, dtype=bool)
    follows[X.indptr[:-1][X.indptr[:-1] < X.nnz]] = False
    nearest = np.full(d, d, dtype=X.indices.dtype)  # the next column that shares a row with each
    np.minimum.at(nearest, X.indices[:-1][follows[1:]], X.indices[1:][follows[1:]])
    ends = np.minimum.accumulate(nearest[::-1])[::-1]
    first = int(np.argmax(ends - np.arange(d)))
    return slice(first, int(ends[first]))
