"""`Path`, `solve_path`, and the penalty at which a path starts."""

import copy
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np

from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.kernels.gap import PENALTY, SMOOTH, TERMS, relative_gaps
from fastreg.solvers.lasso.columns import Columns, Penalty
from fastreg.solvers.lasso.route import advance

TOL = 1e-9
MAX_ITER = 1000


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
        self.route = ""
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


class Options(TypedDict, total=False):
    """As for `CoordinateDescent`; `max_iter` applies to each penalty."""

    tol: float
    max_iter: int
    precompute: bool | None


def solve_path(
    problem: Problem,
    l1s: Any,
    l2s: Any,
    start: np.ndarray | None = None,
    **options: Unpack[Options],
) -> Path:
    """Solve for one target at each pair of penalties, which come largest first.

    The problem's own penalties are not used.
    """
    precompute = options.pop("precompute", None)
    start = np.zeros(problem.d) if start is None else start
    path = Path(np.asarray(l1s, float), np.asarray(l2s, float), start, problem.positive, **options)  # type: ignore[misc]
    count = int(np.count_nonzero(path.l1s))
    if count:
        head = path.head(count)
        for _ in advance(problem, head, precompute):
            pass
        path.null_loss, path.moments = head.null_loss, head.moments
    for t in range(len(path.l1s)):
        if t >= count or (path.gaps[t] > path.tol and path.n_iter[t] < path.max_iter):
            try_without_l1(problem, path, t)
    return path


def try_without_l1(problem: Problem, path: Path, t: int) -> None:
    """Least squares or ridge is within l1 |w|_1 of the optimum: take it if that is closer.

    This serves l1 = 0, and an l1 so small that a Gram matrix is too blurred to resolve it.
    """
    from fastreg.solvers.dispatch import solve  # which imports this module

    solution = solve(problem.penalised(0.0, float(path.l2s[t])))
    gap = path.l1s[t] * np.abs(solution.coef).sum() / (path.null_loss or 1.0)
    gap += 0.0 if solution.converged else solution.error or 1.0
    if not path.l1s[t] or gap < path.gaps[t]:
        path.coefs[t], path.intercepts[t], path.gaps[t] = solution.coef, solution.intercept, gap
        path.n_iter[t] += solution.n_iter
        path.route = "no L1 term"


def largest_l1(problem: Problem) -> float:
    """The smallest l1 at which every coefficient is zero."""
    rows = problem.sample.rows
    if rows is None or rows.known_moments:
        used = problem.moments().about(problem.fit_intercept)
        pulls = used.cross[used.d, : used.d] / used.weight
    else:
        columns = Columns(problem)
        pulls = columns.pulls(columns.y) / columns.weight
    return float((pulls if problem.positive else np.abs(pulls)).max(initial=0))
