"""`Root`: a matrix with the cross-products of a problem's [X, Y], and their accuracy unsquared."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastreg.core import threads
from fastreg.core.columns import column_precision, with_printed
from fastreg.core.layout import dense, flat
from fastreg.core.limits import check_copy_fits
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.kernels.centred_copy import centred_copy


@dataclass(eq=False)
class Root:
    """`matrix`' `matrix` holds the weighted cross-products of [X, Y] about `mean`."""

    matrix: np.ndarray
    mean: np.ndarray  # zeros if there is no intercept
    weight: float
    n: int  # rows that have weight
    precision: np.ndarray  # of each feature: see `kernels.precision`
    fit_intercept: bool
    moments: Moments | None = None  # those that it came from; a wide problem forms none

    @classmethod
    def of(cls, problem: Problem, householder: bool = False) -> "Root":
        """From Cholesky's factor where that is as accurate, unless QR's is demanded."""
        rows = problem.sample.rows
        if rows and rows.is_wide:
            root = cls.of_rows(rows, problem.fit_intercept)
            return replace(root, precision=with_printed(root.precision, rows.X))
        if rows and householder:
            moments = rows.moments().with_householder_root(rows.X, rows.Y, rows.weights)
            return cls.of_moments(moments, problem.fit_intercept)
        stable = rows.stable_moments() if rows else problem.moments()
        return cls.of_moments(stable, problem.fit_intercept)

    @classmethod
    def of_moments(cls, moments: Moments, fit_intercept: bool) -> "Root":
        """Raises `IllConditioned` if the moments have no root and cannot give an accurate one."""
        used = moments.about(fit_intercept)
        matrix = used.stable_root()
        return cls(matrix, used.mean, used.weight, used.n, used.precision, fit_intercept, moments)

    @classmethod
    def of_rows(cls, rows: Rows, fit_intercept: bool) -> "Root":
        """A dense copy of the rows themselves, centred and weighted."""
        n, d, weights = rows.n, rows.d, rows.explicit_weights
        check_copy_fits(n, d + rows.n_targets)
        X, anchor = dense(rows.X), int(weights.argmax()) if fit_intercept else -1
        matrix, mean = np.empty((n, d + rows.n_targets)), np.zeros(d + rows.n_targets)

        def copy(part: slice) -> bool:
            return centred_copy(flat(X[:, part]), weights, anchor, mean[part], matrix, part.start)

        count = threads.thread_count(2 * n * d)
        usable = all(threads.run(copy, threads.split(d, count), count))
        if not (usable and centred_copy(flat(rows.Y), weights, anchor, mean[d:], matrix, d)):
            rows.refuse_values()
        precision = column_precision(rows.X)
        return cls(matrix, mean, rows.weight, rows.n_weighted, precision, fit_intercept)

    @property
    def d(self) -> int:
        return len(self.precision)

    @property
    def X(self) -> np.ndarray:
        return self.matrix[:, : self.d]

    @property
    def Y(self) -> np.ndarray:
        return self.matrix[:, self.d :]

    @cached_property
    def spread(self) -> np.ndarray:
        """The norm of each column of X."""
        return np.sqrt(np.einsum("ij,ij->j", self.X, self.X))

    def intercepts(self, coef: np.ndarray) -> np.ndarray:
        """The best intercept of each target, for slopes of shape (..., targets, d)."""
        return self.mean[self.d :] - np.einsum("...j,j", coef, self.mean[: self.d])
