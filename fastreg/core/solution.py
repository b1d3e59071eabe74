"""`Solution`: an answer, how it was reached, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np


class Status(StrEnum):
    """How a run ended and, unless it converged, what to do next.

    Examples
    --------
    >>> import fastreg
    >>> print(fastreg.Status.DIVERGED)
    diverged: use a smaller step or scale the features
    """

    CONVERGED = "converged"
    MAX_ITER = (
        "max_iter reached, not converged: raise max_iter, loosen tol, or standardise the features"
    )
    STALLED = "rounding allows no closer answer, not converged: standardise the features"
    DIVERGED = "diverged: use a smaller step or scale the features"
    STOPPED = "stopped by the callback, not converged"


@dataclass(eq=False)
class Solution:
    """What `solve` returns.

    Attributes
    ----------
    coef, intercept
        Of shape (d,) and a float for one target; (k, d) and (k,) for several.
    status : Status
        `converged` says whether it is `Status.CONVERGED`.
    solver : str
        The solver that gave the answer, which may be one that the chosen solver handed over to.
    n_iter : int
        The iterations taken; 1 for a direct solver.
    n_passes : float
        The passes over X, set-up included.
    error : float or None
        The measure that an iterative solver compared with its `tol`.
    history : array or None
        On request, the objective at the start and after each iteration.
    rank : int or None
        The rank of the centred X, where the method reveals it.
    route : str
        The way that the solver took.
    by_target : sequence of Solution
        Each target's own solution, where several were solved in turn.

    Examples
    --------
    >>> import fastreg
    >>> solution = fastreg.solve(fastreg.Problem([[1], [2], [3]], [3, 5, 7]))
    >>> solution.converged, solution.solver, solution.route
    (True, 'NormalEquations', 'small')
    """

    coef: np.ndarray
    intercept: float | np.ndarray
    status: Status
    solver: str
    n_iter: int
    n_passes: float
    error: float | None = None
    history: np.ndarray | None = None
    rank: int | None = None
    route: str = ""
    by_target: Sequence["Solution"] = ()

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @staticmethod
    def of_targets(solutions: Sequence["Solution"]) -> "Solution":
        """Join the solutions of single targets. The worst of them gives the status and error."""
        if len(solutions) == 1:
            return solutions[0]
        worst = max(solutions, key=lambda solution: (not solution.converged, solution.error or 0))
        return Solution(
            coef=np.array([solution.coef for solution in solutions]),
            intercept=np.array([solution.intercept for solution in solutions]),
            status=worst.status,
            solver=worst.solver,
            n_iter=max(solution.n_iter for solution in solutions),
            n_passes=sum(solution.n_passes for solution in solutions),
            error=worst.error,
            route=worst.route,
            by_target=solutions,
        )
