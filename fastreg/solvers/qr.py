"""Least squares and ridge by Householder QR, for any shape and rank."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastreg.core.problem import Problem
from fastreg.core.sample import target_groups
from fastreg.core.solution import Solution
from fastreg.core.triangular import blas_for, converged_svd, inverse_norm, stack
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.fit import Fit, join
from fastreg.solvers.rank import find_dependence
from fastreg.solvers.refine import refine
from fastreg.solvers.root import Root


@dataclass(frozen=True)
class QR(Solver):
    """Least squares and ridge by Householder QR, in about 2 N D^2 flops, and then refinement.

    Dependent columns get the minimum-norm answer.

    Examples
    --------
    >>> import fastreg
    >>> copies = fastreg.Problem([[1, 1], [2, 2], [3, 3]], [2, 4, 6])
    >>> fastreg.solve(copies, fastreg.QR()).coef
    array([1., 1.])
    """

    def run(self, problem: Problem, request: Request) -> Solution:
        self.require_smooth(problem)
        groups = map(problem.for_targets, target_groups(problem.sample))
        fits = [fit_by_qr(group, Root.of(group, householder=True)) for group in groups]
        return join(fits).solution(problem)


@dataclass(frozen=True, eq=False)
class Triangle:
    """R'R = Z' (X'SX + ridge I) Z, with Z an orthonormal basis of X's rows (None: identity)."""

    upper: np.ndarray
    space: np.ndarray | None
    condition: float

    @property
    def rank(self) -> int:
        return len(self.upper)

    def solve(self, right: np.ndarray) -> np.ndarray:
        reduced = right if self.space is None else self.space.T @ right
        return self.back_substitute(_substitute(self.upper, reduced, transposed=True))

    def back_substitute(self, right: np.ndarray) -> np.ndarray:
        reduced = _substitute(self.upper, right)
        return reduced if self.space is None else self.space @ reduced

    def inverse_root(self) -> np.ndarray:
        return self.back_substitute(np.eye(self.rank))

    def identifiable(self, mean: np.ndarray) -> np.ndarray:
        if self.space is None:
            return np.ones(len(mean) + 1, dtype=bool)
        # A column that is in no dependence has a basis vector to itself.
        known = self.space[:, np.count_nonzero(self.space, axis=0) == 1].any(axis=1)
        outside = mean - self.space @ (mean @ self.space)
        return np.append(np.linalg.norm(outside) <= 1e-9 * np.linalg.norm(mean[~known]), known)

    def singular_values(self) -> np.ndarray:
        return linalg.svdvals(self.upper)


def fit_by_qr(problem: Problem, root: Root) -> Fit:
    """Solve from the problem's root, then refine if the rows can be read again."""
    with blas_for(min(root.X.shape)):
        found = find_dependence(root)
        fit = fit_within(root, found.row_space if found else None, problem.l2)
    if problem.sample.rows:
        refine(fit, problem)
    return fit


def fit_truncated(root: Root, cutoff: float) -> Fit:
    """Least squares on the directions whose singular values exceed `cutoff` times the largest."""
    _, values, directions = converged_svd(root.X)
    fit = fit_within(root, directions[values > cutoff * values[0]].T, 0.0)
    return replace(fit, route="truncated SVD")


def fit_within(root: Root, space: np.ndarray | None, l2: float) -> Fit:
    """The best slopes in the span of an orthonormal `space`; None is the whole space."""
    reduced = root.matrix if space is None else np.hstack([root.X @ space, root.Y])
    rank, ridge = root.d if space is None else space.shape[1], l2 * root.weight
    penalty = np.sqrt(ridge) * np.eye(rank if l2 else 0, reduced.shape[1])
    # Householder QR is accurate row by row only if the larger rows come first.
    heavy = ridge > np.square(reduced[:, :rank]).sum(axis=0).min(initial=np.inf)
    triangle = stack(penalty, reduced) if heavy else stack(reduced, penalty)
    upper = np.asfortranarray(triangle[:rank, :rank])
    factor = Triangle(upper, space, inverse_norm(upper / np.linalg.norm(upper, axis=0)) ** 2)
    coef = factor.back_substitute(triangle[:rank, rank:]).T.copy()
    return Fit(
        coef=coef,
        intercept=root.intercepts(coef),
        rss=np.square(triangle[rank:, rank:]).sum(axis=0),
        tss=np.square(root.Y).sum(axis=0),
        mean=root.mean,
        weight=root.weight,
        rows=root.n,
        factor=factor,
        method="QR",
        n_passes=2,
        moments=root.moments,
        route="full rank" if space is None else "least norm",
    )


def _substitute(upper: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    return lapack.dtrtrs(upper, right, trans=int(transposed))[0] if upper.size else right
