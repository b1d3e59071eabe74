"""`Solution`: an answer, and how far to trust it."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np


class Status(StrEnum):
    """How a run ended and, unless it converged, what to do next."""

    CONVERGED = "converged"
    MAX_ITER = (
        "max_iter reached, not converged: raise max_iter, loosen tol, or standardise the features"
    )
    DIVERGED = "diverged: use a smaller step or scale the features"
    STOPPED = "stopped by the callback, not converged"


@dataclass(frozen=True, eq=False)
class Solution:
    """With k targets, `coef` is (k, d) and `intercept` is (k,); with one, (d,) and a float."""

    coef: np.ndarray
    intercept: float | np.ndarray
    status: Status
    solver: str  # the method that gave the answer
    n_iter: int  # for a direct solver, 1
    n_passes: float  # over X, set-up included
    error: float | None = None  # the measure that an iterative solver compared with its `tol`
    history: np.ndarray | None = None  # on request, the objective at the start and after each step
    rank: int | None = None  # of the centred X, where the method reveals it

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED
