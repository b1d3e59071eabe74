"""fastreg's own iterations, written as a user's solvers are, so that they are timed alike."""

from collections.abc import Iterator

import numpy as np

from fastreg import CoordinateDescent, GradientDescent, Problem, solve
from fastreg.core.layout import Matrix


def sweeps(X: Matrix, y: np.ndarray, l1: float, l2: float) -> Iterator[np.ndarray]:
    """Yield after each sweep over every column, and the product that checks its gap."""
    problem = Problem(X, y, l1=l1, l2=l2, fit_intercept=False)
    for state in CoordinateDescent(working_sets=False, tol=0).states(problem, None, each=False):
        yield state.coef


def steps(X: Matrix, y: np.ndarray, l2: float, max_iter: int) -> np.ndarray:
    """Take so many gradient steps. They run ahead in blocks, so their iterates keep no time."""
    problem = Problem(X, y, l2=l2, fit_intercept=False)
    return solve(problem, GradientDescent(tol=0, max_iter=max_iter, precompute=False)).coef


sweeps.sparse = steps.sparse = True  # type: ignore[attr-defined]
