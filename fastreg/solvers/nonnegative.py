"""Least squares and ridge with w >= 0, by an active-set method on a root of X'X."""

from dataclasses import dataclass

import numpy as np

from fastreg.core.problem import Problem
from fastreg.core.sample import target_groups
from fastreg.core.solution import Solution, Status
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.root import Root


@dataclass(frozen=True)
class NonNegative(Solver):
    """Exact, and after one pass over X independent of N. Chosen for `positive` with no L1 term."""

    def run(self, problem: Problem, request: Request) -> Solution:
        if problem.l1:
            self.require_smooth(problem)
        solutions = []
        for group in map(problem.for_targets, target_groups(problem.sample)):
            root = Root.of(group)
            coefs = _on_root(root, problem.l2 * root.weight)
            solutions += [
                Solution(coef, float(intercept), Status.CONVERGED, "NonNegative", 1, 1)
                for coef, intercept in zip(coefs, root.intercepts(coefs), strict=True)
            ]
        return Solution.of_targets(solutions)


def _on_root(root: Root, ridge: float) -> np.ndarray:
    from scipy.optimize import nnls

    matrix, d = root.matrix, root.d
    if ridge:
        matrix = np.vstack([matrix, np.sqrt(ridge) * np.eye(d, matrix.shape[1])])
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1.0
    scaled = matrix / norms
    coef = np.array([nnls(scaled[:, :d], b, maxiter=30 * d)[0] for b in scaled[:, d:].T])
    return coef * norms[d:, None] / norms[:d]
