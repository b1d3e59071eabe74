"""Least squares and ridge by Householder QR, for any shape and rank."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.core.triangular import blas_for, centred_root, inverse_norm, stack
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.fit import Fit
from fastreg.solvers.rank import clearly_independent, dependence, noise
from fastreg.solvers.refine import refine
from fastreg.solvers.wide import centred_rows


@dataclass(frozen=True)
class QR(Solver):
    """About 2 N D^2 flops, then refinement. Dependent columns get the minimum-norm answer."""

    def run(self, problem: Problem, request: Request) -> Solution:
        self.require_smooth(problem)
        return fit_by_qr(problem).solution(problem)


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


def fit_by_qr(problem: Problem, moments: Moments | None = None, *, exact: bool = True) -> Fit:
    """`moments` are the problem's, if they are at hand. For `exact`, see `root_of`."""
    root, mean, moments = root_of(problem, moments, exact=exact)
    fit = fit_root(root, mean, problem.total_weight, (problem.weighted_rows, problem.d), problem.l2)
    fit.moments, fit.n_passes = moments, 2
    refine(fit, problem)
    return fit


def fit_truncated(data: Problem | Moments, cutoff: float, fit_intercept: bool) -> Fit:
    """Least squares on the directions whose singular values exceed `cutoff` times the largest."""
    moments: Moments | None
    if isinstance(data, Moments):
        used = data.about(fit_intercept)
        root, mean, moments, weight, n = used.stable_root(), used.mean, data, data.weight, data.n
    else:
        (root, mean, moments), weight, n = root_of(data), data.total_weight, data.weighted_rows
    _, values, directions = linalg.svd(root[:, : data.d], full_matrices=False)
    space = directions[values > cutoff * values[0]].T
    return replace(fit_root(root, mean, weight, (n, data.d), 0.0, space), moments=moments)


def root_of(
    problem: Problem, moments: Moments | None = None, *, exact: bool = True
) -> tuple[np.ndarray, np.ndarray, Moments | None]:
    """A with A'A the cross-products that the fit works on, their means, and any moments formed.

    Unless `exact`, the root comes from Cholesky, which is cheaper, wherever that is as accurate.
    """
    if moments is None and problem.d >= problem.n:
        return *centred_rows(problem), None
    moments, rows = moments or problem.moments(), (problem.X, problem.targets, problem.weights)
    if exact:
        moments = replace(moments, root=centred_root(*rows, moments.mean))
    moments = moments.with_root(*rows)
    used = moments.about(problem.fit_intercept)
    return used.stable_root(), used.mean, moments


def fit_root(
    root: np.ndarray,
    mean: np.ndarray,
    weight: float,
    shape: tuple[int, int],
    l2: float,
    space: np.ndarray | None = None,
) -> Fit:
    """Solve from any A whose A'A is the cross-products of [X, Y] about `mean`, within `space`."""
    n, d = shape
    targets = root[:, d:]
    with blas_for(min(len(root), d)):
        if space is None:
            space = _row_space(root[:, :d], mean[:d], weight, n)
        reduced = root if space is None else np.hstack([root[:, :d] @ space, targets])
        rank = reduced.shape[1] - targets.shape[1]
        penalty = np.sqrt(l2 * weight) * np.eye(rank if l2 else 0, reduced.shape[1])
        # Householder QR is accurate row by row only if the larger rows come first.
        heavy = l2 * weight > np.square(reduced[:, :rank]).sum(axis=0).min(initial=np.inf)
        triangle = stack(penalty, reduced) if heavy else stack(reduced, penalty)
        upper = np.asfortranarray(triangle[:rank, :rank])
        factor = Triangle(upper, space, inverse_norm(upper / np.linalg.norm(upper, axis=0)) ** 2)
        coef = factor.back_substitute(triangle[:rank, rank:])
    rss = np.square(triangle[rank:, rank:]).sum(axis=0)
    tss, intercept = np.square(targets).sum(axis=0), mean[d:] - mean[:d] @ coef
    return Fit(coef.T.copy(), intercept, rss, tss, mean, weight, n, factor, "QR")


def _row_space(root: np.ndarray, mean: np.ndarray, weight: float, n: int) -> np.ndarray | None:
    """Where the minimum-norm answer lies; None if the columns are independent."""
    errors = noise(np.linalg.norm(root, axis=0), mean, weight, n)
    if clearly_independent(root, errors):
        return None
    found = dependence(root, errors)
    return found.row_space() if len(found.dependent) else None


def _substitute(upper: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    return lapack.dtrtrs(upper, right, trans=int(transposed))[0] if upper.size else right
