"""Least squares and ridge by the normal equations: one-pass moments, then LAPACK's Cholesky."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastreg.core.layout import UNWEIGHTED, flat
from fastreg.core.moments import MAX_CONDITION, Moments
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.core.triangular import scaled_cholesky
from fastreg.kernels import small
from fastreg.kernels.normal import assess
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.fit import UNREFINED, Fit, join
from fastreg.solvers.qr import fit_by_qr, fit_root
from fastreg.solvers.refine import refine
from fastreg.solvers.wide import fit_wide

_TARGETS_AT_ONCE = 48  # moments hold the products of targets with each other, which no fit needs
_CHEAP_PASS = 30_000  # elements: so few that the pass is always taken


@dataclass(frozen=True)
class NormalEquations(Solver):
    """N D^2 + D^3 / 3 flops, and a refinement pass where rounding would cost digits.

    A problem that Cholesky cannot solve well goes to `QR`, and the solution's `solver` says so.
    """

    def run(self, problem: Problem, request: Request) -> Solution:
        self.require_smooth(problem)
        return fit_direct(problem).solution(problem)


@dataclass(frozen=True, eq=False)
class Cholesky:
    """L L' = diag(scale) (X'SX + ridge I) diag(scale); a constant column has scale 0."""

    lower: np.ndarray
    scale: np.ndarray
    condition: float

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.scale))

    def solve(self, right: np.ndarray) -> np.ndarray:
        scale = self.scale if right.ndim == 1 else self.scale[:, None]
        return lapack.dpotrs(self.lower, right * scale, lower=1, overwrite_b=1)[0] * scale

    def inverse_root(self) -> np.ndarray:
        return lapack.dtrtri(self.lower, lower=1)[0].T * self.scale[:, None]

    def identifiable(self, mean: np.ndarray) -> np.ndarray:
        varies = self.scale > 0
        return np.append(not mean[~varies].any(), varies)

    def singular_values(self) -> np.ndarray:
        kept = self.scale > 0
        return linalg.svdvals(self.lower[kept] / self.scale[kept, None])


def cholesky(moments: Moments, l2: float = 0.0) -> Cholesky:
    """The D^3 / 3 phase. The condition is infinite if the matrix is not positive definite."""
    return Cholesky(*scaled_cholesky(moments.cross, moments.d, l2 * moments.weight))


def fit_direct(problem: Problem, moments: Moments | None = None) -> Fit:
    """The least-squares or ridge fit. `moments` are the problem's, if they are at hand."""
    if moments is None and problem.d >= problem.n:
        return fit_wide(problem) or fit_by_qr(problem)
    if moments is None and (fit := _fit_small(problem)):
        return fit
    k, size = problem.targets.shape[1], max(_TARGETS_AT_ONCE, problem.d)
    if moments is None and k > size:
        groups = [problem.targets[:, first : first + size] for first in range(0, k, size)]
        return join([fit_direct(problem.replace(targets=group)) for group in groups])
    moments = moments or problem.moments()
    return fit_by_cholesky(problem, moments) or fit_by_qr(problem, moments, exact=False)


def _fit_small(problem: Problem) -> Fit | None:
    """None unless the problem is small and plainly well-conditioned."""
    n, d, Y = problem.n, problem.d, problem.targets
    if problem.is_sparse or Y.shape[1] > 1 or d > 32 or n * d > _CHEAP_PASS:
        return None
    weights = UNWEIGHTED if problem.weights is None else problem.weights
    cross, upper, table = np.empty((d + 1, d + 1)), np.empty((d, d)), np.zeros((small.ROWS, d + 2))
    weight, condition = small.solve_small(
        flat(problem.X), flat(Y), weights, n, problem.l2, problem.fit_intercept, cross, upper, table
    )
    if condition == np.inf:
        return None
    rows, totals = problem.weighted_rows, table[small.TOTALS]
    return Fit(
        coef=table[None, small.COEF, :d],
        intercept=totals[:1],
        rss=totals[1:2],
        tss=totals[2:3],
        mean=table[small.USED_MEAN, :-1],
        weight=weight,
        rows=rows,
        factor=Cholesky(upper.T, table[small.SCALE, :d], condition),
        method="NormalEquations",
        n_passes=2,
        moments=Moments(rows, d, weight, table[small.MEAN, :-1], table[small.LOW, :-1], cross),
    )


def fit_by_cholesky(problem: Problem, moments: Moments) -> Fit | None:
    """None if the problem is too ill-conditioned."""
    used = moments.about(problem.fit_intercept)
    fit, error = solve_cross(used, problem.l2)
    if fit:
        fit.moments = moments
        if error > UNREFINED or problem.targets.size * problem.d <= _CHEAP_PASS:
            refine(fit, problem)
    return fit


def fit_stable(moments: Moments, l2: float, fit_intercept: bool) -> Fit:
    """The fit from moments alone, through their root where the cross-products would lose digits."""
    used = moments.about(fit_intercept)
    fit, error = solve_cross(used, l2)
    if fit is None or (used.root is not None and error > UNREFINED):
        fit = fit_root(used.stable_root(), used.mean, used.weight, (used.n, used.d), l2)
    fit.moments = moments
    return fit


def solve_cross(used: Moments, l2: float) -> tuple[Fit | None, float]:
    """The Cholesky answer, and its expected error in units in the last place."""
    d, factor = used.d, cholesky(used, l2)
    if not factor.condition <= MAX_CONDITION:
        return None, np.inf
    coef = np.ascontiguousarray(factor.solve(used.cross[:d, d:]).T)
    intercept, rss = np.empty(len(coef)), np.empty(len(coef))
    cancellation, rounding = assess(
        used.cross, used.mean, used.weight, factor.scale, coef, intercept, rss
    )
    if rounding * factor.condition > 1e-2:  # columns may differ by rounding alone: QR decides
        return None, np.inf
    tss = used.cross.diagonal()[d:]
    fit = Fit(coef, intercept, rss, tss, used.mean, used.weight, used.n, factor, "NormalEquations")
    return fit, factor.condition * cancellation
