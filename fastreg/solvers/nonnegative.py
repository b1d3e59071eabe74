"""Least squares and ridge with w >= 0, by Lawson and Hanson's active-set method on a root of X'X."""

from dataclasses import dataclass

import numpy as np

from ..core.problem import Problem
from ..core.solution import Solution, Status
from .base import Request, Solver
from .wide import centred_rows


@dataclass(frozen=True)
class NonNegative(Solver):
    """Exact, and after one pass over X independent of N. Chosen for `positive` with no L1 term."""

    def run(self, problem: Problem, request: Request) -> Solution:
        X, Y, weights = problem.X, problem.y[:, None], problem.weights
        if problem.d >= problem.n:
            root, mean = centred_rows(problem)
        else:
            used = problem.moments().with_root(X, Y, weights).about(problem.fit_intercept)
            assert used.root is not None
            root, mean = used.root, used.mean
        coef = nonnegative(root[:, :-1], root[:, -1], problem.l2 * problem.total_weight)
        intercept = float(mean[-1] - mean[:-1] @ coef)
        return Solution(coef, intercept, Status.CONVERGED, "NonNegative", n_iter=1, n_passes=1)


def nonnegative(A: np.ndarray, b: np.ndarray, ridge: float) -> np.ndarray:
    """The w >= 0 that minimises |A w - b|^2 + ridge |w|^2."""
    from scipy.optimize import nnls

    d = A.shape[1]
    if not b.any():
        return np.zeros(d)
    if ridge:
        A, b = np.vstack([A, np.sqrt(ridge) * np.eye(d)]), np.concatenate([b, np.zeros(d)])
    norms, size = np.linalg.norm(A, axis=0), np.linalg.norm(b)
    norms[norms == 0] = 1.0
    return nnls(A / norms, b / size, maxiter=30 * d)[0] * size / norms
