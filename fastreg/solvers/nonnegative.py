"""Least squares and ridge with w >= 0."""

from dataclasses import dataclass

import numpy as np

from fastreg.core.limits import SAFE_CONDITION, check_summary_fits
from fastreg.core.problem import Problem, UnsupportedProblem
from fastreg.core.sample import target_groups
from fastreg.core.solution import Solution, Status
from fastreg.core.triangular import blas_for, stack
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.cholesky import Cholesky
from fastreg.solvers.normal import NormalEquations, fit_unrefined, fits_in_one_call
from fastreg.solvers.rank import find_dependence
from fastreg.solvers.ridge import DualRidge
from fastreg.solvers.root import Root

_MAX_STEPS = 200


@dataclass(frozen=True)
class NonNegative(Solver):
    """Exact least squares or ridge with w >= 0, which `solve` takes for `positive` with no L1 term.

    After one pass over X, its cost does not depend on N.

    Examples
    --------
    >>> import fastreg
    >>> falling = fastreg.Problem([[1], [2], [3]], [6, 4, 2], positive=True)
    >>> fastreg.solve(falling, fastreg.NonNegative()).coef
    array([0.])
    """

    def run(self, problem: Problem, request: Request) -> Solution:
        if problem.l1:
            raise UnsupportedProblem("NonNegative cannot take an L1 penalty: use CoordinateDescent")
        solutions = []
        for group in map(problem.for_targets, target_groups(problem.sample)):
            coefs, intercepts, route = _fit(group)
            solutions += [
                Solution(coef, float(level), Status.CONVERGED, "NonNegative", 1, 1, route=route)
                for coef, level in zip(coefs, intercepts, strict=True)
            ]
        return Solution.of_targets(solutions)


def _fit(problem: Problem) -> tuple[np.ndarray, np.ndarray, str]:
    """Each target's slopes and intercept, and the route to them."""
    rows, d = problem.sample.rows, problem.d
    if not (rows and rows.is_wide):
        if rows and not fits_in_one_call(rows):
            problem = problem.on(rows.keeping_moments())
        free = fit_unrefined(problem)
        if free and isinstance(free.factor, Cholesky) and free.factor.condition <= SAFE_CONDITION:
            coefs = np.array([_nearest_feasible(coef, free.factor) for coef in free.coef])
            return coefs, free.mean[d:] - coefs @ free.mean[:d], "active set"
    root = Root.of(problem)
    coefs, route = _slopes(root, problem.l2 * root.weight)
    return coefs, root.intercepts(coefs), route


def _nearest_feasible(free: np.ndarray, factor: Cholesky) -> np.ndarray:
    """The objective grows with |L'(w - free) / scale|^2, which SciPy's method minimises."""
    from scipy.optimize import nnls

    upper, scale = factor.lower.T, factor.scale
    target = upper @ np.divide(free, scale, out=np.zeros(len(free)), where=scale > 0)
    norm = np.abs(target).max() or 1.0  # its tolerance assumes units near 1
    return nnls(upper, target / norm, maxiter=30 * len(free))[0] * (norm * scale)


def _slopes(root: Root, ridge: float) -> tuple[np.ndarray, str]:
    """Each target's slopes, and the route to them."""
    if ridge and root.d > 2 * len(root.matrix):
        coefs = [_by_dual(root.X, y, ridge) for y in root.Y.T]
        if all(coef is not None for coef in coefs):
            return np.array(coefs), "dual"
    return _by_active_set(root, ridge), "active set"


def _by_active_set(root: Root, ridge: float) -> np.ndarray:
    """SciPy's method, on a root from which the directions that are only rounding are gone."""
    from scipy.optimize import nnls

    matrix, d = root.matrix, root.d
    with blas_for(min(root.X.shape)):
        if found := find_dependence(root):
            rank = len(found.basis)
            upper = stack(np.hstack([root.X[:, found.basis], root.Y]))[:rank]
            matrix = np.zeros((max(rank, 1), matrix.shape[1]))
            matrix[:rank, found.basis], matrix[:rank, d:] = upper[:, :rank], upper[:, rank:]
            matrix[:rank, found.dependent] = upper[:, :rank] @ found.combination
    if ridge:
        check_summary_fits(d)
        matrix = np.vstack([matrix, np.sqrt(ridge) * np.eye(d, matrix.shape[1])])
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1.0
    scaled = matrix / norms
    coef = np.array([nnls(scaled[:, :d], b, maxiter=30 * d)[0] for b in scaled[:, d:].T])
    return coef * norms[d:, None] / norms[:d]


def _by_dual(X: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray | None:
    """Newton's method on the dual, for a wide X whose ridge would take D^2 memory to stack.

    For a dual point u the slopes are max(X'u, 0), and a Newton step is the ridge fit on the columns
    where that is positive. Returns None if it does not settle, as columns in wild units can cause.
    """

    def loss(dual: np.ndarray) -> float:
        return np.square(np.maximum(dual @ X, 0)).sum() + dual @ (ridge * dual - 2 * y)

    dual, used = np.zeros(len(y)), y @ X > 0
    for _ in range(_MAX_STEPS):
        coef = np.zeros(X.shape[1])
        if not used.any():
            return coef
        part = Problem(X[:, used], y, l2=ridge / len(y), fit_intercept=False)
        if part.rows.is_wide:  # the residual is tiny, and would cancel
            found, alpha = DualRidge(part, ridge), np.array([[ridge]])
            coef[used] = found.coefs(alpha).ravel()
            target = found.vectors @ (found.targets[:, 0] / (found.values + ridge))
        else:
            coef[used] = NormalEquations().run(part, Request()).coef
            target = (y - X @ coef) / ridge
        wrong = np.where(used, -coef, target @ X)
        if wrong.max() <= 1e-11 * np.abs(coef).max():
            return np.maximum(coef, 0)
        step, before = 1.0, loss(dual)
        while step > 1e-30 and loss(dual + step * (target - dual)) > before:
            step /= 2
        dual = dual + step * (target - dual)
        used = dual @ X > 0
    return None
