"""`Fit`: the result of a direct solve, with what inference and further fitting need."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from scipy import linalg

from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution, Status


class Factor(Protocol):
    """A factorisation of the centred X'SX plus the ridge."""

    @property
    def rank(self) -> int: ...

    @property
    def condition(self) -> float: ...

    def solve(self, right: np.ndarray) -> np.ndarray:
        """Multiply a vector or matrix by the pseudo-inverse."""

    def inverse_root(self) -> np.ndarray:
        """Return a matrix B for which B B' is the pseudo-inverse."""

    def identifiable(self, mean: np.ndarray) -> np.ndarray:
        """Whether the data determine the intercept, and then each slope, given X's means."""

    def singular_values(self) -> np.ndarray:
        """Return the square roots of the eigenvalues, largest first; zeros may be left out."""


@dataclass(frozen=True, eq=False)
class RowProducts:
    """X X' from a wide solve. It gives the rank and singular values, but cannot solve again."""

    upper: np.ndarray  # the upper triangle of X X', centred and weighted
    rank: int

    def singular_values(self) -> np.ndarray:
        return np.sqrt(np.maximum(linalg.eigvalsh(self.upper, lower=False)[::-1][: self.rank], 0))


@dataclass(eq=False)
class Fit:
    """The coefficients and sums of squares of k targets, and the factor that gave them."""

    coef: np.ndarray  # k x d
    intercept: np.ndarray
    rss: np.ndarray  # weighted sums of squares: of the residuals,
    tss: np.ndarray  # and of the targets about `mean`
    mean: np.ndarray  # of [X, Y]; zeros if there is no intercept
    weight: float
    rows: int  # that have weight
    factor: Factor | RowProducts
    method: str
    n_passes: int = 1
    moments: Moments | None = None  # wide problems form none
    route: str = ""

    def solution(self, problem: Problem) -> "DirectSolution":
        one = len(self.coef) == 1
        return DirectSolution(
            coef=self.coef[0] if one else self.coef,
            intercept=float(self.intercept[0]) if one else self.intercept,
            status=Status.CONVERGED,
            solver=self.method,
            n_iter=1,
            n_passes=self.n_passes,
            rank=None if problem.l2 else self.factor.rank,
            route=self.route,
            fit=self,
        )


@dataclass(eq=False, kw_only=True)
class DirectSolution(Solution):
    """A solution that comes with its factorisation."""

    fit: Fit = field(repr=False)


def join(fits: list[Fit]) -> Fit:
    """Join the fits of groups of targets on the same X."""
    if len(fits) == 1:
        return fits[0]
    d = fits[0].coef.shape[1]
    return replace(
        fits[0],
        coef=np.concatenate([fit.coef for fit in fits]),
        intercept=np.concatenate([fit.intercept for fit in fits]),
        rss=np.concatenate([fit.rss for fit in fits]),
        tss=np.concatenate([fit.tss for fit in fits]),
        mean=np.concatenate([fits[0].mean[:d], *(fit.mean[d:] for fit in fits)]),
        n_passes=sum(fit.n_passes for fit in fits),
        moments=None,
    )
