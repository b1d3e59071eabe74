"""`Path`: the penalties asked for, and the answers so far."""

import copy
from dataclasses import dataclass

import numpy as np

from fastreg.core.moments import Moments
from fastreg.kernels.gap import PENALTY, SMOOTH, TERMS, relative_gaps

TOL = 1e-9
MAX_ITER = 1000

Penalty = tuple[float, float, bool]  # l1 and l2, both times the total weight, and `positive`


@dataclass(eq=False)
class Path:
    """Each method is a generator that fills this in, and yields after each piece of work.

    Arrays have a row a penalty. The first `done` rows are final; `latest` is where to go on from.
    """

    l1s: np.ndarray
    l2s: np.ndarray
    latest: np.ndarray
    positive: bool = False
    tol: float = TOL
    max_iter: int = MAX_ITER  # for each penalty

    def __post_init__(self) -> None:
        if self.positive:
            self.latest = np.maximum(self.latest, 0.0)
        count = len(self.l1s)
        self.coefs = np.zeros((count, len(self.latest)))
        self.intercepts = np.zeros(count)
        self.gaps = np.zeros(count)  # relative to `null_loss`
        self.n_iter = np.zeros(count, dtype=np.intp)
        self.terms = np.zeros((count, TERMS))  # of the gap, summed over the rows of X
        self.weight = 1.0  # of those rows
        self.null_loss = 0.0
        self.done = 0
        self.n_passes = 0.0
        self.moments: Moments | None = None  # of the rows, if a method formed them

    @property
    def converged(self) -> bool:
        return bool(self.gaps.max() <= self.tol)

    @property
    def finished(self) -> bool:
        return self.done == len(self.l1s)

    def head(self, count: int) -> "Path":
        """The first penalties, as a path that fills in the same arrays."""
        if count == len(self.l1s):
            return self
        part = copy.copy(self)
        for name in ("l1s", "l2s", "coefs", "intercepts", "gaps", "n_iter", "terms"):
            setattr(part, name, getattr(self, name)[:count])
        return part

    def penalty(self, weight: float) -> Penalty:
        """The first that is not done."""
        l1, l2 = self.l1s[self.done] * weight, self.l2s[self.done] * weight
        return float(l1), float(l2), self.positive

    def loss(self, t: int) -> float:
        return float(self.terms[t, SMOOTH] + self.terms[t, PENALTY]) / self.weight

    def score(self, rows: slice, yy: float, weight: float) -> None:
        """Turn the terms of these penalties into their gaps."""
        self.weight, self.null_loss = weight, yy / (2 * weight)
        relative_gaps(self.terms[rows], self.l1s[rows] * weight, yy, self.gaps[rows])

    def settled(self, rows: slice | int) -> np.ndarray:
        """Which of these penalties need, or may have, no more iterations."""
        return (self.gaps[rows] <= self.tol) | (self.n_iter[rows] >= self.max_iter)
