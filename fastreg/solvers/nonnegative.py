"""Least squares and ridge with w >= 0, by an active-set method on a root of X'X."""

from dataclasses import dataclass

import numpy as np

from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution, Status
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.qr import root_of


@dataclass(frozen=True)
class NonNegative(Solver):
    """Exact, and after one pass over X independent of N. Chosen for `positive` with no L1 term."""

    def run(self, problem: Problem, request: Request) -> Solution:
        if problem.l1:
            self.require_smooth(problem)
        root, mean, _ = root_of(problem.replace(targets=problem.y[:, None]), exact=False)
        coef, intercept = _from_root(root, mean, problem.d, problem.l2 * problem.total_weight)
        return Solution(coef[0], float(intercept[0]), Status.CONVERGED, "NonNegative", 1, 1)


def nonnegative_from_moments(
    moments: Moments, l2: float, fit_intercept: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (k, d) and intercepts (k,)."""
    used = moments.about(fit_intercept)
    return _from_root(used.stable_root(), used.mean, used.d, l2 * used.weight)


def _from_root(
    root: np.ndarray, mean: np.ndarray, d: int, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import nnls

    if ridge:
        root = np.vstack([root, np.sqrt(ridge) * np.eye(d, root.shape[1])])
    norms = np.linalg.norm(root, axis=0)
    norms[norms == 0] = 1.0
    scaled = root / norms
    coef = np.array([nnls(scaled[:, :d], b, maxiter=30 * d)[0] for b in scaled[:, d:].T])
    coef *= norms[d:, None] / norms[:d]
    return coef, mean[d:] - coef @ mean[:d]
