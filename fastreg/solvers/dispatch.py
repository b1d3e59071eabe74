"""`solve`, and the choice of a solver when the caller makes none."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.problem import Problem
from ..core.solution import Solution
from .base import Request, Solver
from .coordinate import CoordinateDescent
from .nonnegative import NonNegative
from .normal import NormalEquations


def solve(
    problem: Problem,
    solver: Solver | None = None,
    *,
    start: Any = None,
    history: bool = False,
    callback: Callable[[np.ndarray], bool | None] | None = None,
) -> Solution:
    """Minimise the problem's objective, by default with the fastest solver that is right for it.

    An iterative solver begins at the coefficients `start` (default: zero), records the objective
    if `history` is set, and shows each iterate to `callback`, which stops it by returning True.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"solve takes a fastreg.Problem(X, y), not {type(problem).__name__}")
    if not isinstance(solver, Solver | None):
        raise TypeError(f"solver must be an object such as fastreg.Momentum(), not {solver!r}")
    if start is not None:
        start = np.array(start, dtype=np.float64)
        if start.shape != (problem.d,) or not np.isfinite(start).all():
            raise ValueError(
                f"start must be {problem.d} finite numbers; it has shape {start.shape}"
            )
    return (solver or choose(problem)).run(problem, Request(start, history, callback))


def choose(problem: Problem) -> Solver:
    if problem.l1:
        return CoordinateDescent()
    if problem.positive:
        return NonNegative()
    return NormalEquations()
