"""The collinear raw columns of a large sparse X, rotated for conjugate gradients."""

from dataclasses import replace

import numpy as np

from fastreg.core.columns import column_precision
from fastreg.core.layout import dense
from fastreg.core.limits import EPS, MAX_CONDITION, SINGLE_EPS
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.core.solution import Solution
from fastreg.core.sparse import column_entries
from fastreg.core.triangular import converged_svd
from fastreg.kernels.precision import SINGLE
from fastreg.solvers.base import Request
from fastreg.solvers.quadratic import Quadratic
from fastreg.solvers.ridge import PrimalRidge
from fastreg.solvers.root import Root

_NEAR_CONSTANT = 1e4  # the ratio of mean square to variance above which a column is one
_MAX_ROTATED = 1000


class PrincipalAxes:
    """A sparse problem whose collinear raw columns are rotated to be uncorrelated.

    The dense solver's judgement of rank, and its accuracy on polynomials, then hold among those.
    A rotation changes no norm, and so not the answer.

    With no intercept the axes may all but span the constant, as a one-hot block does exactly.
    `level` is then the axis nearest to it, without which they do not.
    """

    def __init__(self, f: Quadratic) -> None:
        from scipy import sparse

        problem, rows = f.problem, f.problem.rows
        self.rotated, self.vectors, self.chosen = f, None, _collinear_full_columns(f)
        self.level: int | None = None
        if not len(self.chosen):
            return
        self.others = np.delete(np.arange(rows.d), self.chosen)
        block = _dense_columns(rows, self.chosen)
        ridge = PrimalRidge.of(problem.on(block), 0.0, svd=True)
        axes, variance = ridge.rotate(block.X), ridge.values / rows.weight
        X = sparse.hstack([rows.X[:, self.others], sparse.csr_array(axes)], "csr")
        rotated = Quadratic.of(problem.on(replace(rows, X=X, names=None)))
        # An axis along which the columns cancel magnifies their rounding.
        sizes = np.hypot(f.mean, np.sqrt(f.variance))[self.chosen] @ np.abs(ridge.vectors)
        magnified = EPS * (sizes / np.sqrt(variance * rows.n)).max()
        self.rotated = replace(rotated, rounding=max(f.rounding, magnified), passes=4)
        self.vectors, self.mean = ridge.vectors, ridge.mean[:-1]
        if not problem.fit_intercept and X.shape[1] > 1:
            explained = np.average(axes, axis=0, weights=rows.weights) ** 2 / variance
            if explained.sum() > 1 - 1 / _NEAR_CONSTANT:
                self.level = len(self.others) + int(explained.argmax())
                unit = np.where(column_precision(rows.X) == SINGLE, SINGLE_EPS, 64 * EPS)
                errors = unit * np.sqrt(f.variance[:-1])
                of_axes = errors[self.chosen] @ np.abs(ridge.vectors)
                self.errors = np.append(errors[self.others], of_axes)

    def inward(self, request: Request) -> Request:
        """The request as the rotated problem takes it."""
        if self.vectors is None:
            return request
        start, show = request.start, request.callback
        if start is not None:
            start = np.append(start[self.others], start[self.chosen] @ self.vectors)
        return Request(start, request.history, show and (lambda coef: show(self._slopes(coef))))

    def outward(self, solution: Solution) -> Solution:
        """The rotated problem's solution as the problem's own."""
        if self.vectors is None:
            return solution
        coef = self._slopes(solution.coef)
        intercept = solution.intercept - float(self.mean @ coef[self.chosen])
        return replace(solution, coef=coef, intercept=intercept)

    def _slopes(self, rotated: np.ndarray) -> np.ndarray:
        coef, count = np.empty(len(self.others) + len(self.chosen)), len(self.others)
        coef[self.others], coef[self.chosen] = rotated[:count], self.vectors @ rotated[count:]
        return coef


def _collinear_full_columns(f: Quadratic) -> np.ndarray:
    """Of the mostly full columns of a sparse X, those that the others and a constant determine."""
    rows, centred, none = f.problem.rows, f.problem.fit_intercept, np.empty(0, np.intp)
    if not rows.is_sparse:
        return none
    full = np.flatnonzero((column_entries(rows.X) > rows.n / 2) & (f.variance[:-1] > 0))
    if not (2 if centred else 1) <= len(full) <= min(_MAX_ROTATED, rows.n // 2):
        return none
    root = Root.of(Problem(_dense_columns(rows, full)))
    if not (varies := root.spread > 0).any():
        return none
    full = full[varies]
    scaled = root.X[:, varies] / np.sqrt(f.variance[full] * f.weight)
    _, singular, right = converged_svd(scaled, full_matrices=True)
    singular = np.pad(singular, (0, len(full) - len(singular)))
    inflation = (1 / (singular**2 + EPS)) @ np.square(right)
    return full[inflation > (MAX_CONDITION if centred else _NEAR_CONSTANT)]


def _dense_columns(rows: Rows, chosen: np.ndarray) -> Rows:
    block = rows.select(chosen)
    return replace(block, X=dense(block.X))
