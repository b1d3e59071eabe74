"""`solve`, and the choice of a solver when the caller makes none."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core import checks
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.coordinate import CoordinateDescent
from fastreg.solvers.least_norm import LeastNorm
from fastreg.solvers.nonnegative import NonNegative
from fastreg.solvers.normal import NormalEquations
from fastreg.solvers.uncorrelated import Uncorrelated, favours_passes

_DIRECT, _ANSWER_ALONE = NormalEquations(), Request()


def solve(
    problem: Problem,
    solver: Solver | None = None,
    *,
    start: ArrayLike | None = None,
    history: bool = False,
    callback: Callable[[np.ndarray], bool | None] | None = None,
) -> Solution:
    """Minimise the problem's objective, by default with the fastest solver that is right for it.

    Parameters
    ----------
    problem : Problem
    solver : Solver, optional
        Such as `QR()` or `Momentum(beta=0.9)`.
    start : array shaped as the answer, optional
        The slopes from which an iterative solver begins; zero by default.
    history : bool
        Whether an iterative solver records the objective after each iteration.
    callback : callable, optional
        An iterative solver shows it each iterate, and stops if it returns True.

    Returns
    -------
    Solution

    Examples
    --------
    >>> import fastreg
    >>> solution = fastreg.solve(fastreg.Problem([[1], [2], [3]], [3, 5, 7]))
    >>> solution.coef, solution.intercept, solution.solver
    (array([2.]), 1.0, 'NormalEquations')
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"solve takes a fastreg.Problem(X, y), not {type(problem).__name__}")
    if solver is not None and not isinstance(solver, Solver):
        raise TypeError(f"solver must be an object such as fastreg.Momentum(), not {solver!r}")
    if start is not None:
        targets = problem.sample.n_targets
        start = checks.as_start(
            start, (problem.d,) if targets == 1 else (targets, problem.d), "start"
        )
    is_plain = start is None and not history and callback is None
    request = _ANSWER_ALONE if is_plain else Request(start, history, callback)
    try:
        return (solver or choose(problem)).run(problem, request)
    except checks.NotFinite:  # a solver may have counted within a group of the targets
        problem.rows.refuse_values()


def choose(problem: Problem, tol: float | None = None, max_iter: int | None = None) -> Solver:
    """`tol` and `max_iter` are for `LeastNorm`, should it be the choice."""
    if problem.l1:
        return CoordinateDescent()
    if problem.positive:
        return NonNegative()
    rows = problem.sample.rows
    if rows and rows.is_sparse and not _worth_factoring(problem):
        return LeastNorm(tol, max_iter, absorb=True)
    return Uncorrelated() if max_iter is None and favours_passes(problem) else _DIRECT


def _worth_factoring(problem: Problem) -> bool:
    """Whether a direct solve, which may work on dense blocks, suits a sparse X."""
    n, d = problem.n, problem.d
    if n * d <= 2**18:
        return True
    if problem.l2:  # Cholesky will do: is it cheaper than a hundred passes of conjugate gradients?
        return d < n and d**3 < 3000 * problem.rows.entries
    return d < n and n * d * d <= 4e9  # QR, which alone finds the rank, must be affordable
